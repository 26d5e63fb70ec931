//! A credential's real value, and how it is taken out of what a server sends back.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD};
use hyper::body::Bytes;
use memchr::memmem::Finder;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// A shorter text turns up in downloads by chance, and masking it would spoil them.
const MIN_BYTES: usize = 8;
const MAX_BYTES: usize = 16 << 10;
/// The end of a piece is held back if it has this many of a secret's first bytes. Comparing more
/// would let a command test its guesses by the delay.
const TELLING_BYTES: usize = 2;
const MASK: u8 = b'*';
const IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(crate) struct Secret {
    pub value: String,
    spellings: Vec<Finder<'static>>,
}

impl Secret {
    /// `username` is sent with it, if it is a password.
    pub fn new(value: &str, username: Option<&str>) -> Result<Self, String> {
        let value = value.trim_start_matches('\u{feff}').trim();
        if value.contains(char::is_control) || value.len() > MAX_BYTES {
            return Err("its value is not one line of at most 16 KiB".to_owned());
        }
        let login = username.map(|user| format!("{user}:{value}"));
        let text = if value.len() < MIN_BYTES { login.as_deref().unwrap_or(value) } else { value };
        if text.len() < MIN_BYTES {
            return Err(format!("a value under {MIN_BYTES} bytes can't be kept out of replies"));
        }
        // Some tools keep the scheme with the token, and a server may echo only the token.
        let token = text.strip_prefix("Bearer ").filter(|it| it.len() >= MIN_BYTES);
        let mut spellings = spellings(token.unwrap_or(text));
        spellings.sort();
        spellings.dedup();
        let spellings = spellings.iter().map(|it| Finder::new(it).into_owned()).collect();
        Ok(Self { value: value.to_owned(), spellings })
    }
}

/// As it is, in a URL, in JSON, and at each offset in base64.
fn spellings(text: &str) -> Vec<String> {
    let json = text.replace('\\', "\\\\").replace('"', "\\\"");
    let url = utf8_percent_encode(text, IN_URLS).to_string();
    let mut all = vec![text.to_owned(), url, json.replace('/', "\\/"), json];
    for engine in [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD] {
        for offset in 0..3 {
            let encoded = engine.encode([&[0; 2][..offset], text.as_bytes()].concat());
            // The characters at each end also depend on what is beside the secret.
            all.push(encoded[(offset * 8).div_ceil(6)..(offset + text.len()) * 8 / 6].to_owned());
        }
    }
    all
}

/// Masks secrets in a stream, which keeps its length.
#[derive(Clone, Default)]
pub(crate) struct Scrubber {
    pub secrets: Vec<Arc<Secret>>,
    held: Bytes,
}

impl Scrubber {
    fn spellings(&self) -> impl Iterator<Item = &Finder<'static>> {
        self.secrets.iter().flat_map(|secret| &secret.spellings)
    }

    /// `text` with its secrets masked, if it has any.
    pub fn masked(&self, text: &[u8]) -> Option<Vec<u8>> {
        let mut masked: Option<Vec<u8>> = None;
        for spelling in self.spellings() {
            for at in spelling.find_iter(text) {
                masked.get_or_insert_with(|| text.to_vec())[at..][..spelling.needle().len()]
                    .fill(MASK);
            }
        }
        masked
    }

    /// For a header's name, whose case is lost.
    pub fn is_in_name(&self, name: &str) -> bool {
        let has = |secret: &[u8]| {
            name.as_bytes().windows(secret.len()).any(|it| it.eq_ignore_ascii_case(secret))
        };
        self.spellings().any(|spelling| has(spelling.needle()))
    }

    /// Takes the next piece, and gives what can be passed on.
    pub fn push(&mut self, piece: Bytes) -> Bytes {
        let joined = if self.held.is_empty() { piece } else { [self.end(), piece].concat().into() };
        let mut ready = self.masked(&joined).map_or(joined, Bytes::from);
        let unfinished = self.spellings().filter_map(|it| start_of_unfinished(&ready, it.needle()));
        if let Some(at) = unfinished.min() {
            self.held = ready.split_off(at);
        }
        ready
    }

    /// Gives what was held back.
    pub fn end(&mut self) -> Bytes {
        std::mem::take(&mut self.held)
    }
}

/// Where `secret` may begin, so near the end of `piece` that it would go on in the next.
fn start_of_unfinished(piece: &[u8], secret: &[u8]) -> Option<usize> {
    // A secret is one line, so an event that ends its line is never delayed.
    let tail = piece.iter().rev().take(secret.len() - 1).take_while(|it| !it.is_ascii_control());
    (piece.len() - tail.count()..piece.len())
        .find(|&at| piece[at..].iter().zip(&secret[..TELLING_BYTES]).all(|(a, b)| a == b))
}
