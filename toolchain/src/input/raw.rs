//! Any bytes are valid code, so a file that was given by mistake would compile without a word.

/// How other kinds of file start.
const SIGNATURES: [(&[u8], &str); 6] = [
    (b"evm2llvm profile", "a profile, which goes after --profile"),
    (b"\x7fELF", "an ELF file"),
    (b"!<arch>\n", "an archive"),
    (b"\x1f\x8b\x08", "a gzip file, which must be unpacked"),
    (b"\x28\xb5\x2f\xfd", "a Zstandard file, which must be unpacked"),
    (b"PK\x03\x04", "a zip file, which must be unpacked"),
];

/// Says what these bytes seem to be, if that is not code.
pub(super) fn warning(bytes: &[u8]) -> Option<String> {
    let hex_digits =
        bytes.iter().filter(|byte| byte.is_ascii_hexdigit() || byte.is_ascii_whitespace()).count();
    let likeness = match SIGNATURES.iter().find(|(signature, _)| bytes.starts_with(signature)) {
        Some((_, kind)) => (*kind).to_owned(),
        None if hex_digits > bytes.len() * 9 / 10 => {
            format!("hex with a stray byte at offset {}", bytes.iter().position(|byte| !byte.is_ascii())?)
        }
        None => return None,
    };
    Some(format!("is not UTF-8, and so is taken as raw code, but looks like {likeness}"))
}
