//! The git settings that a command may make: those known to make git run nothing, and to point it
//! at no other folder. Git on the host obeys them later, outside any sandbox.

use fast_glob::glob_match;

/// Lower-case globs on `section.name`, with any subsection left out. Every value is harmless.
const ANY_VALUE: &[&str] = &[
    "{advice,author,color,column,committer,feature,grep,i18n,index,pack,pretty,rerere}.*",
    "{checkout,fastimport,stash,status,versionsort}.*",
    "core.{abbrev,autocrlf,bare,bigfilethreshold,checkstat,commentchar,commentstring,commitgraph}",
    "core.{compression,eol,filemode,ignorecase,logallrefupdates,longpaths,multipackindex}",
    "core.{precomposeunicode,preloadindex,quotepath,repositoryformatversion,safecrlf,splitindex}",
    "core.{sparsecheckout,sparsecheckoutcone,symlinks,trustctime,untrackedcache,whitespace}",
    "extensions.{objectformat,partialclone,relativeworktrees,worktreeconfig}",
    "user.{name,email,useconfigonly}",
    "apply.{whitespace,ignorewhitespace}",
    "blame.{blankboundary,coloring,date,markignoredlines,markunblamables,showemail,showroot}",
    "branch.{autosetupmerge,autosetuprebase,description,merge,rebase,sort}",
    "branch.{gh-merge-base,github-pr-owner-number,vscode-merge-base}",
    "commit.{cleanup,gpgsign,status,verbose}",
    "diff.{algorithm,colormoved,colormovedws,context,ignoresubmodules,indentheuristic}",
    "diff.{mnemonicprefix,noprefix,relative,renamelimit,renames,submodule,wserrorhighlight}",
    "fetch.{all,parallel,prune,prunetags,recursesubmodules,writecommitgraph}",
    "format.{pretty,signoff,subjectprefix}",
    "gc.{auto,autodetach,autopacklimit,writecommitgraph}",
    "http.{lowspeedlimit,lowspeedtime,postbuffer,version}",
    "init.defaultbranch",
    "lfs.{access,concurrenttransfers,fetchexclude,fetchinclude,locksverify,repositoryformatversion}",
    "log.{abbrevcommit,date,decorate,follow,mailmap,showroot}",
    "maintenance.{auto,autodetach}",
    "merge.{autostash,conflictstyle,ff,log,renamelimit,renames,renormalize,stat}",
    "protocol.version",
    "pull.{autostash,ff,rebase}",
    "push.{autosetupremote,default,followtags,recursesubmodules,useforceifincludes}",
    "rebase.{abbreviatecommands,autosquash,autostash,forkpoint,missingcommitscheck,stat,updaterefs}",
    "receive.denycurrentbranch",
    "remote.{fetch,followremotehead,gh-resolved,mirror,partialclonefilter,promisor,prune}",
    "remote.{prunetags,push,skipdefaultupdate,skipfetchall,tagopt}",
    "submodule.{active,branch,fetchjobs,fetchrecursesubmodules,ignore,recurse,shallow}",
    "tag.{gpgsign,sort}",
    "worktree.{guessremote,userelativepaths}",
];

/// Each names a program, which is harmless if it does nothing.
const PROGRAMS: &[&str] = &["core.{pager,editor,fsmonitor}", "pager.*", "sequence.editor"];

/// Each names a remote, or gives its address.
const REMOTES: &[&str] =
    &["remote.{url,pushurl,pushdefault}", "submodule.url", "branch.{remote,pushremote}"];

const ALIAS_COMMANDS: &str = "add blame branch checkout cherry-pick commit describe diff fetch log \
    ls-files merge pull push rebase reflog remote reset restore rev-parse shortlog show stash \
    status switch tag";

/// With each command above, these take no program and no file to write.
const ALIAS_FLAGS: &str = "-- --abbrev-commit --abbrev-ref --abort --all --amend --author \
    --branch --cached --color --color-words --continue --date --decorate --ff-only --first-parent \
    --follow --force-with-lease --format --graph --interactive --list --max-count --merged \
    --mixed --name-only --name-status --no-edit --no-ff --no-merges --numstat --oneline --patch \
    --pretty --prune --rebase --reverse --short --show-current --show-toplevel --since --soft \
    --sort --staged --stat --tags --verbose --word-diff -A -a -am -av -b -d -i -m -n -p -r -s -sb \
    -sn -u -v -vv -w";

/// Whether setting `key` to `value` is known to be harmless. `None` stands for any value.
pub fn is_harmless_setting(key: &str, value: Option<&str>) -> bool {
    let key = key.to_ascii_lowercase();
    let (Some((section, _)), Some((_, name))) = (key.split_once('.'), key.rsplit_once('.')) else {
        return false;
    };
    let short = format!("{section}.{name}");
    let is_in = |globs: &[&str]| globs.iter().any(|glob| glob_match(glob, &short));
    is_in(ANY_VALUE)
        || value.is_some_and(|value| match (section, name) {
            // `alias.NAME.command` is another way to write `alias.NAME`.
            ("alias", _) => is_harmless_alias(value),
            ("submodule", "update") => matches!(value, "checkout" | "rebase" | "merge" | "none"),
            ("extensions", "refstorage") => matches!(value, "files" | "reftable"),
            _ if is_in(PROGRAMS) => matches!(value, "" | "cat" | "true" | "false" | ":"),
            _ => is_in(REMOTES) && needs_no_helper(value),
        })
}

/// Git hands any other kind of address to a program of that name.
fn needs_no_helper(address: &str) -> bool {
    let scheme = address.split_once("://").map(|(scheme, _)| scheme);
    let is_word = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
    scheme.is_none_or(|scheme| matches!(scheme, "https" | "http" | "ssh" | "git" | "file"))
        && address.split_once("::").is_none_or(|(helper, _)| !is_word(helper))
        && !address.starts_with('-')
}

fn is_harmless_alias(value: &str) -> bool {
    let is_listed = |list: &str, word: &str| list.split(' ').any(|listed| listed == word);
    let is_plain = |word: &String| {
        let flag = word.split('=').next().unwrap_or_default();
        flag.strip_prefix('-').is_none_or(|count| count.chars().all(|c| c.is_ascii_digit()))
            || is_listed(ALIAS_FLAGS, flag)
    };
    let words = alias_words(value).unwrap_or_default();
    // For a merge, `-s` names a strategy, which is a program.
    let names_strategy = |command: &str| {
        matches!(command, "merge" | "pull" | "rebase")
            && words.iter().any(|word| word.starts_with("-s"))
    };
    words.split_first().is_some_and(|(command, rest)| {
        is_listed(ALIAS_COMMANDS, command) && rest.iter().all(is_plain) && !names_strategy(command)
    })
}

/// `None` for a backslash, which no harmless alias needs.
fn alias_words(value: &str) -> Option<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), String::new(), None);
    for c in value.chars() {
        match c {
            '\\' => return None,
            '\'' | '"' if quote.is_none() => quote = Some(c),
            _ if quote == Some(c) => quote = None,
            _ if quote.is_none() && c.is_whitespace() => words.push(std::mem::take(&mut word)),
            _ => word.push(c),
        }
    }
    words.push(word);
    Some(words)
}

#[cfg(test)]
mod tests {
    use super::is_harmless_setting;

    #[test]
    fn only_listed_keys_and_values_are_harmless() {
        for (key, value, expected) in [
            ("user.name", "A B", true),
            ("Remote.Origin.URL", "git@example.com:a/b.git", true),
            ("remote.origin.url", "https://[::1]/a", true),
            ("branch.main.remote", "origin", true),
            ("core.editor", "true", true),
            ("alias.lg", "log --graph -10 --pretty=format:'%h -%d %s'", true),
            ("core.worktree", "/home/me", false),
            ("core.editor", "./x", false),
            ("lfs.extension.e.clean", "x", false),
            ("lfs.customtransfer.t.path", "x", false),
            ("diff.tool", "../../x.sh", false),
            ("pull.twohead", "x", false),
            ("branch.main.mergeoptions", "-s x", false),
            ("branch.main.remote", "ext::x", false),
            ("remote.origin.url", "x://a", false),
            ("alias.g", "grep -O./x.sh b", false),
            ("alias.x", "submodule foreach echo", false),
            ("alias.r", "rebase '--ex'ec x", false),
            ("alias.m", "merge -s x", false),
            ("alias.l", "log --output=x", false),
            ("alias.s", "!status", false),
            ("some.future", "true", false),
        ] {
            assert_eq!(is_harmless_setting(key, Some(value)), expected, "{key} = {value}");
        }
        assert!(is_harmless_setting("user.name", None) && !is_harmless_setting("alias.a", None));
    }
}
