//! Turns the words of a shell command into uses of paths.

use std::path::{Path, PathBuf};

use super::shell::Shell;
use super::words::Word;
use super::{How, Use};
use crate::sandbox::{is_on_other_share, platform};

const LONGEST_PATH: usize = 4096;

impl Shell {
    /// `None` unless it is known where the word leads.
    pub(super) fn path_of(&self, word: &Word) -> Option<PathBuf> {
        self.likely_path_of(word).filter(|_| !self.state.is_lost || Path::new(&word.text).has_root())
    }

    pub(super) fn likely_path_of(&self, Word { text, is_unknown }: &Word) -> Option<PathBuf> {
        let can_be_path = !is_unknown && (1..LONGEST_PATH).contains(&text.len()) && !text.contains('\0');
        let directory = &self.state.directory;
        let path = can_be_path.then(|| platform::join_as_others_do(directory, &platform::path_of_shell_word(text)));
        path.filter(|path| !is_on_other_share(path, directory))
    }

    pub(super) fn add(&mut self, word: &Word, how: How) {
        match self.path_of(word) {
            Some(path) => self.uses.push(Use { path, how }),
            None => self.add_possible_read(word, true),
        }
    }

    /// For a program whose other operands are no files. A directory counts only for its mode.
    pub(super) fn add_existing(&mut self, operands: &[&Word], how: How) {
        let counts = |path: &PathBuf| path.is_file() || (path.is_dir() && how == How::Touch);
        let paths: Vec<PathBuf> = operands.iter().filter_map(|word| self.path_of(word)).filter(counts).collect();
        self.uses.extend(paths.into_iter().map(|path| Use { path, how: how.clone() }));
    }

    /// The word may be a path, or end in one as `if=a`, `@a` and `HEAD:a` do, or start with one as `./a:/b` does.
    pub(super) fn add_possible_read(&mut self, word: &Word, is_likely_path: bool) {
        let end = word.text.rsplit_once(['=', '@', ':']).filter(|_| !word.text.contains(char::is_whitespace));
        let start = end
            .and_then(|_| word.text.split_once(":/"))
            .filter(|(start, _)| start.contains(['/', '.']) && !word.is_unknown);
        let parts = [end.map(|(_, end)| end), start.map(|(start, _)| start)].map(|part| part.map(Word::known));
        for word in std::iter::once(word).chain(parts.iter().flatten()) {
            let how = How::Word { is_likely_path: is_likely_path || word.text.contains(['/', '\\']) };
            self.uses.extend(self.likely_path_of(word).map(|path| Use { path, how }));
        }
    }

    /// The strings in a program's text.
    pub(super) fn add_quoted_strings(&mut self, code: &str) {
        code.split(['"', '\'']).skip(1).for_each(|text| self.add_possible_read(&Word::known(text), false));
    }
}
