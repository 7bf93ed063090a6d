//! Turns the bytes of a file that a user brings into text.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;

/// Follows a byte-order mark, as Windows programs write one, and gives UTF-8 without it.
pub fn decoded(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().strip_bom(true).build(bytes)
}

/// What is not valid text becomes U+FFFD.
pub fn decode(bytes: &[u8]) -> String {
    let mut text = Vec::new();
    // Reading from memory cannot fail.
    let _ = decoded(bytes).read_to_end(&mut text);
    String::from_utf8_lossy(&text).into_owned()
}
