//! Takes secrets out of text that is about to be logged, and leaves all that a command does.

use std::env;

use shellvet_policy::secret_words::{Words, is_secret_name};
use shellvet_policy::{Config, Span};

use super::shapes::{self, Labelled};

const MARK: &str = "[redacted]";
const CUT: &str = " bytes in all";
/// A shorter value would match ordinary words.
const MIN_SECRET_BYTES: usize = 8;
/// How far past the cut a secret is looked for, so that half of one is never left.
const MARGIN_BYTES: usize = 4096;
const MAX_NAMED_PROGRAMS: usize = 100;

/// Whether `logged` is all of the text that it stands for.
pub fn is_whole(logged: &str) -> bool {
    !logged.contains(MARK) && !logged.contains(CUT)
}

#[derive(Default)]
pub struct Redactor {
    /// The values of the runner's own secret variables.
    values: Vec<String>,
    /// Its specs name the secret flags of the user's own programs.
    pub config: Config,
}

impl Redactor {
    pub fn from_env(secret_names: &[&str]) -> Self {
        let secrets = env::vars_os().filter_map(|(name, value)| {
            let (name, value) = (name.to_str()?, value.into_string().ok()?);
            let is_secret = || secret_names.contains(&name) || is_secret_name(name);
            (value.len() >= MIN_SECRET_BYTES && is_secret()).then_some(value)
        });
        Self { values: secrets.collect(), ..Self::default() }
    }

    /// Past `limit` bytes, only the names of the programs are kept.
    pub fn command(&self, command: &str, limit: usize) -> String {
        self.redact(command, Words::of(command, &self.config), limit)
    }

    /// For a path or a message.
    pub fn text(&self, text: &str, limit: usize) -> String {
        self.redact(text, Words::default(), limit)
    }

    fn redact(&self, text: &str, mut words: Words, limit: usize) -> String {
        let end = text.floor_char_boundary(limit);
        let head = &text[..text.floor_char_boundary(limit + MARGIN_BYTES)];
        let mut secrets = std::mem::take(&mut words.secrets);
        for value in &self.values {
            secrets.extend(head.match_indices(value).map(|(at, _)| [at, at + value.len()]));
        }
        secrets.extend(shapes::tokens(head));
        // In `grep token: notes.txt`, what follows the label is a word of its own.
        let is_in_one_word = |Labelled { label, value }: &Labelled| {
            let next_word = words.starts.get(words.starts.partition_point(|at| at <= label));
            next_word.is_none_or(|start| *start >= value[1])
        };
        let labelled = shapes::labelled(head).into_iter().filter(is_in_one_word).map(|it| it.value);
        secrets.extend(labelled.filter(|value| !words.is_structure(text, *value)));
        let mut kept = mask(&text[..end], secrets);
        if end < text.len() {
            let rest = self.text(&programs_after(&words, end), usize::from(u16::MAX));
            kept += &format!(" [{}{CUT}{rest}]", text.len());
        }
        kept
    }
}

fn mask(text: &str, mut secrets: Vec<Span>) -> String {
    secrets.sort_unstable();
    let (mut kept, mut done) = (String::new(), 0);
    for [start, end] in secrets.into_iter().filter(|[start, _]| *start < text.len()) {
        if start > done || kept.is_empty() {
            kept.extend([&text[done..start], MARK]);
        }
        done = done.max(end.min(text.len()));
    }
    kept + &text[done..]
}

fn programs_after(words: &Words, cut: usize) -> String {
    let later = words.programs.iter().filter(|(_, span)| span[1] > cut);
    let mut names = Vec::from_iter(later.map(|(name, _)| &name[..name.floor_char_boundary(100)]));
    names.sort_unstable();
    names.dedup();
    let more = if names.len() > MAX_NAMED_PROGRAMS { " and more" } else { "" };
    names.truncate(MAX_NAMED_PROGRAMS);
    if names.is_empty() {
        String::new()
    } else {
        format!("; the rest runs {}{more}", names.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In each case, `«…»` is what must go.
    const CASES: &str = r#"
        git commit -m 'fix the key order'
        grep -n "token:" a; touch b; echo "done"
        grep token: notes.txt
        KEY="$(touch c)"
        KEY=`touch c` make
        KEY="«abc»$(touch abc)«def»"
        KEY='touch c'; $KEY
        KEY= rm -rf build
        KEY=«1»;rm a
        rm --token important key=file
        echo a > token=b
        bash -c 'KEY=«1» rm -rf build'
        bash -c "echo \"a\"; docker login -p «hunter2»; rm b"
        ssh example.com 'KEY=«1» rm -rf build'
        python3 -c 'key=«1»; import os; os.remove("a")'
        git log --author=ana; sort --key=2 a; echo $PWD; mkdir -p build; docker run -p 80:80 web
        npm_config_update_notifier=false npm test
        echo «from-the-environment»
        API_KEY=«abc» npm test
        DB_PASS=«abc» MYSQL_PWD=«def» PGPASSWORD=«ghi» make
        DB_PASSWORD='«a b; $c»' make
        DB_PASSWORD=«a\ b'c'» make
        export SECRET="«a b»"; env TOKEN=«abc» make
        docker run -e DB_PASS=«abc» web
        docker login -u me -p «abc» example.com
        sudo podman login -p«abc» example.com
        docker login --password-stdin example.com
        P=«hunter2»; docker login -p "$P"
        docker login -p "$(cat file)"
        redis-cli -a «abc» ping
        aws configure set aws_secret_access_key «abc»
        aws configure set region eu-west-1
        npm config set //example.com/:_authToken «abc»
        cargo login «abc»
        mysql -u root -p«abc» db
        mysql -p db
        sshpass -p «abc» ssh -p 22 example.com
        curl -su «me:pw» example.com
        curl -H 'X: Bearer «abcdef.1»' -H "Authorization: Basic «YTpi»" example.com
        curl -d '{"password": "«abc»"}' 'example.com?token=«abc»&b=1'
        git clone https://«me:pw»@example.com/a
        login --password «abc» --api-key="«d e»" now
        echo «ghp_0123456789abcdefghij»
        cat > a <<E⏎-----BEGIN PRIVATE KEY-----⏎«abc»⏎«de==»⏎-----END PRIVATE KEY-----⏎E⏎rm b
        echo '-----BEGIN PRIVATE KEY-----'⏎reboot
        # -----BEGIN PRIVATE KEY-----⏎reboot
    "#;

    #[test]
    fn takes_out_secrets_and_keeps_the_rest() {
        let redactor =
            Redactor { values: vec!["from-the-environment".into()], ..Redactor::default() };
        let mut wrong = Vec::new();
        for case in CASES.trim().lines().map(|line| line.trim().replace('⏎', "\n")) {
            let pieces = case.split(['«', '»']).enumerate();
            let expected: String = pieces.map(|(at, it)| [it, MARK][at % 2]).collect();
            let logged = redactor.command(&case.replace(['«', '»'], ""), 4096);
            wrong.extend((logged != expected).then_some((expected, logged)));
        }
        assert!(wrong.is_empty(), "{wrong:#?}");
    }

    #[test]
    fn a_policy_names_the_secret_flags_of_its_own_programs() {
        let json = r#"{"programs": {"deploy": {"effect": "network", "secrets": "-k="}}}"#;
        let redactor = Redactor { config: Config::from_json(json).unwrap(), ..Redactor::default() };
        assert_eq!(redactor.command("deploy -k abc web", 99), "deploy -k [redacted] web");
    }

    #[test]
    fn a_long_secret_is_not_searched_once_for_each_program() {
        let command = format!("KEY='{}'; {}", "a ".repeat(200_000), "$x; ".repeat(10_000));
        let start = std::time::Instant::now();
        assert!(Redactor::default().command(&command, 99).starts_with("KEY='[redacted] ["));
        assert!(start.elapsed().as_secs() < 10);
    }

    #[test]
    fn a_word_that_sets_many_secrets_is_not_read_once_for_each() {
        let command = format!("a[{}1]=1", "KEY=$x,".repeat(30_000));
        let start = std::time::Instant::now();
        assert!(Redactor::default().command(&command, 99).starts_with("a[KEY="));
        assert!(start.elapsed().as_secs() < 10);
    }

    #[test]
    fn padding_hides_no_program() {
        let logged = Redactor::default().command(&format!("echo {}; rm a", "é".repeat(5000)), 100);
        assert!(logged.ends_with("é [10011 bytes in all; the rest runs rm]"), "{logged}");
    }

    #[test]
    fn no_mix_of_labels_and_quotes_hides_a_command() {
        let words =
            ["token:", "KEY=", "\"token:\"", "'key='", "--password", "Bearer", "é://", "\"a b\""];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut noise =
                || Vec::from_iter((0..3).filter_map(|_| random.choice(words))).join(" ");
            let (before, after) = (noise(), noise());
            for inner in
                ["; touch b; echo ", "\ntouch b\necho ", "$(touch b)", " | touch b && echo "]
            {
                let logged =
                    Redactor::default().command(&format!("echo {before}{inner}{after}"), 999);
                assert!(logged.contains(inner), "{logged}");
            }
        }
    }
}
