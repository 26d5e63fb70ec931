//! Where an IP address leads, by IANA's special-purpose address registries.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// The part of the network that an address is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// The internet.
    Public,
    /// A company's, a home's or a VPN's network.
    Private,
    /// This machine.
    Loopback,
    /// Link-local, cloud metadata, multicast and reserved addresses.
    Special,
}

impl Scope {
    /// The scope of `address`. An IPv6 address that carries an IPv4 one is public only if that is.
    pub fn of(address: IpAddr) -> Self {
        match address.to_canonical() {
            IpAddr::V4(address) => Self::of_v4(address),
            IpAddr::V6(address) => Self::of_v6(address),
        }
    }

    fn of_v4(address: Ipv4Addr) -> Self {
        match address.octets() {
            [127, ..] => Self::Loopback,
            // Alibaba's and Azure's instance services lie outside the link-local range.
            [100, 100, 100, 200] | [168, 63, 129, 16] => Self::Special,
            [10, ..] | [172, 16..=31, ..] | [192, 168, ..] => Self::Private,
            // Carrier NAT and the benchmarking range, which VPNs borrow.
            [100, 64..=127, ..] | [198, 18..=19, ..] => Self::Private,
            [0 | 224.., ..] | [169, 254, ..] | [192, 0, 0, _] | [192, 88, 99, _] => Self::Special,
            // Gateways and labs hand these out in place of public addresses.
            _ if address.is_documentation() => Self::Private,
            _ => Self::Public,
        }
    }

    fn of_v6(address: Ipv6Addr) -> Self {
        let carrying = |high: u16, low: u16| match Self::of_v4(
            (u32::from(high) << 16 | u32::from(low)).into(),
        ) {
            Self::Public => Self::Public,
            _ => Self::Special,
        };
        match address.segments() {
            [0, 0, 0, 0, 0, 0, 0, 1] => Self::Loopback,
            // NAT64 and 6to4.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => carrying(high, low),
            // Amazon's and Google's instance services.
            [0xfd00, 0xec2, ..] | [0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254] => Self::Special,
            [0xfc00..=0xfdff, ..] => Self::Private,
            // Protocol assignments, Teredo among them, and documentation.
            [0x2001, ..=0x1ff | 0xdb8, ..] | [0x3fff, ..=0xfff, ..] => Self::Special,
            // ISATAP.
            [0x2000..=0x3fff, _, _, _, 0 | 0x200, 0x5efe, high, low] => carrying(high, low),
            [0x2000..=0x3fff, ..] => Self::Public,
            _ => Self::Special,
        }
    }
}

/// Resolvers and URL parsers read such a host as an address, never as a name.
pub(super) fn ends_in_number(host: &str) -> bool {
    let last = host.rsplit('.').next().unwrap_or(host);
    match last.strip_prefix("0x") {
        Some(hex) => hex.bytes().all(|b| b.is_ascii_hexdigit()),
        None => !last.is_empty() && last.bytes().all(|b| b.is_ascii_digit()),
    }
}

/// Reads the forms of `inet_aton`: up to four numbers, of which the last fills the remaining bytes.
pub(super) fn parse_loose_ipv4(host: &str) -> Option<Ipv4Addr> {
    let numbers = host.split('.').map(parse_number).collect::<Option<Vec<u32>>>()?;
    let (last, leading) = numbers.split_last().filter(|(_, leading)| leading.len() < 4)?;
    let mut octets = last.to_be_bytes();
    for (octet, number) in octets.iter_mut().zip(leading) {
        *octet = u8::try_from(*number).ok().filter(|_| *octet == 0)?;
    }
    Some(octets.into())
}

fn parse_number(text: &str) -> Option<u32> {
    let (digits, radix) = match text.strip_prefix("0x") {
        Some(hex) => (hex, 16),
        None => (text, if text.starts_with('0') { 8 } else { 10 }),
    };
    u32::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))
}
