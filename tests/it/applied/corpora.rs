use ppl::ErrorKind;
use ppl::models::topics::*;
use proptest::prelude::*;
use tempfile::NamedTempFile;

use crate::common::*;
use crate::edits::{damaged, edits};

const LDAC: &str = "2 0:2 2:1\n0\n1 1:3\n";

fn file(bytes: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}

#[test]
fn ldac_reads_the_same_however_it_was_saved() {
    let expected =
        Corpus::from_counts([vec![(0, 2), (2, 1)], vec![], vec![(1, 3)]], &Vocabulary::numbered(3).unwrap())
            .unwrap();
    let utf16: Vec<u8> = format!("\u{feff}{LDAC}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [LDAC, "\u{feff}2\t0:2\t2:1 \r\n\r\n0\r\n1 1:3", "2,0:2.0,2:1\n0,,\n1,1:3,\n,,\n"];
    for bytes in texts.map(|own| own.as_bytes().to_vec()).into_iter().chain([utf16]) {
        assert_eq!(Corpus::read_ldac(file(bytes), None).unwrap(), expected);
    }
    let written = file("");
    expected.write_ldac(&written).unwrap();
    assert_eq!(std::fs::read_to_string(&written).unwrap(), LDAC);
    let batches: Vec<Corpus> =
        Corpus::stream_ldac(&written, expected.vocabulary(), 2).unwrap().map(Result::unwrap).collect();
    assert_eq!(batches, [expected.filter(|index| index < 2), expected.filter(|index| index == 2)]);
}

#[test]
fn a_bad_entry_is_named() {
    let vocabulary = Vocabulary::read(file("rain\r\nwind \r\n\r\n")).unwrap();
    assert_eq!(vocabulary, Vocabulary::new(["rain", "wind"]).unwrap());
    for (text, words) in [
        ("1 0:1\n\n1 2:5\n", ["line 3", "`2:5`"]),
        ("2 0:1\n", ["line 1", "states 2"]),
        ("Stories\n1 0:1\n", ["line 1", "`Stories`"]),
        ("1 0:1.5\n", ["line 1", "`0:1.5`"]),
    ] {
        assert_error(Corpus::read_ldac(file(text), Some(&vocabulary)), ErrorKind::Data, &words);
    }
    assert_error(Corpus::read_ldac(file("1 0:99999999999"), None), ErrorKind::TooLarge, &["line 1"]);
    assert_eq!(Corpus::stream_ldac(file("x\n0\n"), &vocabulary, 1).unwrap().count(), 1);
    assert_error(
        Corpus::from_ids([vec![0], vec![1, 2]], &vocabulary),
        ErrorKind::Index,
        &["entry 1 of document 1", "word 2"],
    );
    assert_error(Vocabulary::read(file("a\n\nb\n")), ErrorKind::Data, &["line 2"]);
    assert_error(Vocabulary::read(file("a\nb\na\n")), ErrorKind::Data, &["line 3", "`a`"]);
}

#[test]
fn text_is_split_folded_and_pruned() {
    let tokenizer = Tokenizer::english();
    assert_eq!(tokenizer.tokens("CAFE\u{301} ﬁsh; we’re 3.5 km — B2B, x"), ["café", "fish", "km", "b2b"]);
    let texts = ["Rain, rain and wind", "The wind", "of the", "Wind on the sail, rain"];
    let corpus = tokenizer.corpus(texts).unwrap();
    assert_eq!(tokenizer.read_lines(file(texts.join("\r\n\r\n"))).unwrap(), corpus);
    assert_eq!(tokenizer.read_files(texts.map(file)).unwrap(), corpus);
    assert_error(tokenizer.read_files(["no such file"]), ErrorKind::Io, &["no such file"]);
    assert_eq!(
        corpus.pruned(2, 0.5).unwrap(),
        Corpus::from_tokens([vec!["rain"; 2], vec![], vec![], vec!["rain"]]).unwrap()
    );
    // Bare ids keep their meaning.
    let pruned = Corpus::from_ids([[0, 2], [1, 2]], &Vocabulary::numbered(3).unwrap())
        .unwrap()
        .pruned(2, 1.0)
        .unwrap();
    assert_eq!(pruned.document(0), Some(vec![2]));
}

proptest! {
    #![proptest_config(seeded_cases(500))]

    #[test]
    fn a_damaged_file_is_an_error_or_a_corpus_within_its_vocabulary(edits in edits()) {
        if let Ok(corpus) = Corpus::read_ldac(file(damaged(LDAC.as_bytes(), &edits, usize::MAX)), None) {
            prop_assert!((0..corpus.len()).flat_map(|index| corpus.document(index).unwrap()).all(|id| id < corpus.vocabulary().len()));
        }
    }
}
