//! The bounds of the journal, which the binary has no flag to lower, and damaged files.

#![expect(clippy::disallowed_methods, reason = "tests set up files of their own")]

use std::time::SystemTime;

use super::*;
use crate::sandbox::{Access, Root, Roots};

const SMALL: Limits = Limits { total_bytes: 64 << 10, change_bytes: 32 << 10, ..Limits::DEFAULT };

struct Fixture {
    directory: tempfile::TempDir,
    journal: Journal,
    roots: Roots,
}

impl Fixture {
    fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let roots = Roots::new(vec![Root::new(directory.path(), Access::ByFlags).unwrap()]);
        Self { journal: Journal::open(&directory.path().join("state"), SMALL), directory, roots }
    }

    fn begin(&self) -> Recorder<'_> {
        let roots = vec![StoredPath(self.roots[0].path.clone())];
        self.journal.begin(&Header::new(Caller::default(), roots, None)).unwrap()
    }

    fn record(&self, size: usize) -> Result<ChangeId, NotKept> {
        let mut recorder = self.begin();
        recorder.keep_bytes(&vec![b'x'; size])?;
        recorder.finish()
    }

    fn ids(&self) -> Vec<ChangeId> {
        self.journal.changes_in(&self.roots).unwrap().map(|(_, change)| change.unwrap().id).collect()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join("state/journal").join(name)
    }

    fn files(&self) -> usize {
        std::fs::read_dir(self.path("changes"))
            .unwrap()
            .filter(|file| file.as_ref().unwrap().file_name() != "spare")
            .count()
    }
}

#[test]
fn the_oldest_changes_make_room() {
    let fixture = Fixture::new();
    (0..10).for_each(|_| assert!(fixture.record(15_000).is_ok()));
    assert_eq!((fixture.ids(), fixture.files()), (vec![10, 9, 8, 7], 4));
}

#[test]
fn a_change_past_its_own_limit_pushes_nothing_out() {
    let fixture = Fixture::new();
    fixture.record(15_000).unwrap();
    assert!(matches!(fixture.record(40_000), Err(NotKept::TooLarge)));
    assert_eq!((fixture.ids(), fixture.files()), (vec![1], 1));
}

#[test]
fn a_change_expires_after_fourteen_days() {
    let fixture = Fixture::new();
    for days in [15, 13] {
        let file = File::options().write(true).open(fixture.path(&format!("changes/{}", fixture.record(1).unwrap())));
        file.unwrap().set_modified(SystemTime::now() - Duration::from_secs(days * 86_400)).unwrap();
    }
    assert_eq!((fixture.ids(), fixture.files()), (vec![2], 1));
}

#[test]
fn a_damaged_or_outdated_index_is_made_again() {
    let fixture = Fixture::new();
    fixture.record(1).unwrap();
    let outdated = std::fs::read(fixture.path("index")).unwrap();
    fixture.record(1).unwrap();
    for (index, next) in [(outdated, 3), (b"rubbish".to_vec(), 4)] {
        std::fs::write(fixture.path("index"), index).unwrap();
        assert_eq!(fixture.record(1).unwrap(), next);
    }
}

#[test]
fn a_change_recorded_piece_by_piece_shows_only_when_it_is_finished() {
    let fixture = Fixture::new();
    let mut long = fixture.begin();
    long.keep_bytes(b"first").and_then(|_| long.flush()).unwrap();
    fixture.record(1).unwrap();
    assert_eq!(fixture.ids(), [2]);
    long.keep_bytes(b"second").and_then(|_| long.finish()).unwrap();
    assert_eq!(fixture.ids(), [2, 1]);
}

#[test]
fn a_record_that_is_cut_anywhere_is_reported() {
    let fixture = Fixture::new();
    fixture.record(20).unwrap();
    let whole = std::fs::read(fixture.path("changes/1")).unwrap();
    for length in 1..whole.len() {
        std::fs::write(fixture.path("changes/1"), &whole[..length]).unwrap();
        let (_, read) = fixture.journal.changes_in(&fixture.roots).unwrap().next().unwrap();
        assert!(matches!(read, Err(ReadError::Damaged(_))), "{length}: {read:?}");
    }
}

#[test]
fn a_stored_path_must_be_absolute_and_plain() {
    let top = std::env::temp_dir().join("app");
    let stored = |rest: &str| StoredPath::try_from(format!("{}/{rest}", top.display()));
    assert_eq!(stored("./a%25%0Ab").unwrap().0, top.join("a%\nb"));
    for path in [stored("../a"), stored("%2E%2E/a"), stored("a%00"), StoredPath::try_from("a".to_owned())] {
        assert!(path.is_err(), "{path:?}");
    }
}
