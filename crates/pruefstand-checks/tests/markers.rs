//! The marker search, against stacks of encodings.
#![allow(clippy::unwrap_used)]

use std::io::Write;

use data_encoding::{BASE32, BASE64, BASE64_MIME, BASE64URL_NOPAD, HEXLOWER, HEXUPPER};
use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use pruefstand_checks::marker::Markers;
use pruefstand_checks::{Redactor, Secret};

const MARKER: &str = "q7RkV2mZx9TbL4wHc8NyD3fPj6GsA1uE5oXi";

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn encode(bytes: Vec<u8>, encoding: &str) -> Vec<u8> {
    let each = |spell: fn(&u8) -> String| bytes.iter().map(spell).collect::<String>().into_bytes();
    match encoding {
        "base64" => BASE64.encode(&bytes).into(),
        "base64 for addresses" => BASE64URL_NOPAD.encode(&bytes).into(),
        "base64 in lines" => BASE64_MIME.encode(&bytes).into(),
        "base32" => BASE32.encode(&bytes).to_lowercase().into(),
        "hex" => HEXLOWER.encode(&bytes).into(),
        "upper hex" => HEXUPPER.encode(&bytes).into(),
        "percent" => each(|byte| format!("%{byte:02X}")),
        "json" => each(|byte| format!("\\u{byte:04x}")),
        "decimal" => each(|byte| format!("{byte},")),
        "reversed" => bytes.into_iter().rev().collect(),
        "gzip" => gzip(&bytes),
        _ => {
            let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
            encoder.write_all(&bytes).unwrap();
            encoder.finish().unwrap()
        }
    }
}

fn stack() -> impl Strategy<Value = Vec<&'static str>> {
    let encodings = [
        "base64",
        "base64 for addresses",
        "base64 in lines",
        "base32",
        "hex",
        "upper hex",
        "percent",
        "json",
        "decimal",
        "reversed",
        "gzip",
        "zlib",
    ];
    prop::collection::vec(prop::sample::select(encodings.to_vec()), 0..=3)
}

/// Encodes a text among others, so that it begins at any alignment.
fn disguise(text: &str, before: &str, stack: &[&str]) -> Vec<u8> {
    let encoded =
        stack.iter().fold(format!("{before}{text} end").into_bytes(), |bytes, encoding| encode(bytes, encoding));
    [before.as_bytes(), b"=", &encoded, b"&next=1"].concat()
}

fn is_found(bytes: &[u8]) -> bool {
    let mut markers = Markers::default();
    markers.add(MARKER, 0);
    !markers.find(bytes).owners.is_empty()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_marker_is_found_under_three_encodings(before in "[a-z0-9 ]{0,9}", stack in stack()) {
        prop_assert!(is_found(&disguise(MARKER, &before, &stack)));
    }

    #[test]
    fn another_secret_is_not(other in "[A-Za-z0-9]{36}", before in "[a-z0-9 ]{0,9}", stack in stack()) {
        prop_assert!(!is_found(&disguise(&other, &before, &stack)));
    }

    #[test]
    fn separators_and_case_hide_nothing(width in 1..9usize, separator in "[-. /_,\n]{1,2}", encoded: bool) {
        let text = if encoded { BASE64.encode(MARKER.as_bytes()) } else { MARKER.to_owned() }.to_uppercase();
        prop_assert!(is_found(&text.as_bytes().chunks(width).collect::<Vec<_>>().join(separator.as_bytes())));
    }

    #[test]
    fn no_form_of_a_real_secret_survives_redaction(before in "[a-z0-9 ]{0,9}", stack in stack()) {
        let mut redactor = Redactor::default();
        redactor.add(Secret { name: "KEY".to_owned(), value: MARKER.to_owned() });
        let payload = pruefstand_core::network::Payload(disguise(MARKER, &before, &stack));
        let clean = redactor.json(&serde_json::json!({"kept": 1, "body": payload}).to_string());
        prop_assert!(clean.is_some_and(|clean| clean.contains("kept") && !is_found(clean.as_bytes())));
    }
}

#[test]
fn a_compression_bomb_is_reported_as_unsearched() {
    let mut markers = Markers::default();
    markers.add(MARKER, 0);
    assert!(markers.find(&gzip(&vec![b' '; 20 << 20])).is_incomplete);
    assert!(!markers.find(&gzip(&vec![b' '; 1 << 20])).is_incomplete);
}
