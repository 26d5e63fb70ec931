//! The forms in which text is saved. UTF-16 is known by its byte order mark.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Utf8,
    Utf16 { is_big_endian: bool },
}

impl Form {
    pub fn of(start: &[u8]) -> Self {
        match start {
            [0xff, 0xfe, ..] => Self::Utf16 { is_big_endian: false },
            [0xfe, 0xff, ..] => Self::Utf16 { is_big_endian: true },
            _ => Self::Utf8,
        }
    }

    pub fn encode(self, text: &str) -> Vec<u8> {
        match self {
            Self::Utf8 => text.into(),
            Self::Utf16 { is_big_endian: true } => {
                text.encode_utf16().flat_map(u16::to_be_bytes).collect()
            }
            Self::Utf16 { is_big_endian: false } => {
                text.encode_utf16().flat_map(u16::to_le_bytes).collect()
            }
        }
    }

    pub fn decode(self, bytes: &[u8]) -> String {
        match self {
            Self::Utf8 => String::from_utf8_lossy(bytes).into_owned(),
            Self::Utf16 { .. } => String::from_utf16_lossy(&self.units(bytes).collect::<Vec<_>>()),
        }
    }

    /// Where a read that is asked to start at `offset` does.
    pub fn align(self, offset: u64) -> u64 {
        if self == Self::Utf8 { offset } else { (offset & !1).max(2) }
    }

    /// Whether a character starts at `at`.
    pub fn starts_character(self, bytes: &[u8], at: usize) -> bool {
        match self {
            Self::Utf8 => bytes.get(at).is_none_or(|byte| byte & 0xc0 != 0x80),
            Self::Utf16 { .. } => {
                at.is_multiple_of(2)
                    && self.units(&bytes[at..]).next().is_none_or(|unit| unit & 0xfc00 != 0xdc00)
            }
        }
    }

    /// The end of a character near `end`. A read that is shorter than its first one still gets it.
    pub fn boundary(self, bytes: &[u8], end: usize) -> usize {
        let earlier = (end.saturating_sub(3).max(1)..=end).rev();
        earlier.chain(end..=bytes.len()).find(|&at| self.starts_character(bytes, at)).unwrap_or(end)
    }

    fn units(self, bytes: &[u8]) -> impl Iterator<Item = u16> {
        let read = if self == (Self::Utf16 { is_big_endian: true }) {
            u16::from_be_bytes
        } else {
            u16::from_le_bytes
        };
        bytes.as_chunks().0.iter().map(move |pair| read(*pair))
    }
}
