//! Numbers of bytes, as people write and read them.

use bytesize::ByteSize;

/// Reads `500M`, `10 GB` or `1.5GiB`.
pub fn parse(text: &str) -> Result<u64, String> {
    let size = text.trim().parse::<ByteSize>().map(|size| size.as_u64());
    size.map_err(|_| format!("`{text}` is not a size such as `500M` or `10G`"))
}

/// As in `245.0 MB`.
pub fn show(bytes: u64) -> String {
    ByteSize(bytes).display().si().to_string()
}

#[cfg(test)]
mod tests {
    #[test]
    fn sizes_are_decimal_unless_they_say_otherwise() {
        for (text, bytes) in [
            ("0", Some(0)),
            ("100k", Some(100_000)),
            (" 10 GB ", Some(10_000_000_000)),
            ("1.5GiB", Some(3 << 29)),
            ("2mi", Some(2 << 20)),
            ("-1G", None),
            ("G", None),
            ("10 apples", None),
        ] {
            assert_eq!(super::parse(text).ok(), bytes, "{text}");
        }
    }
}
