//! Checks several undos before the first is made, each against the state that the ones before it would leave.

use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::compare::{NetChange, Observed, observe};
use crate::authz::{Refusal, Session};
use crate::journal::{RecordedChange, State};
use crate::sandbox::{Kind, moved_along};

/// What one undo would do.
struct Layer<'c> {
    states: HashMap<&'c Path, &'c State>,
    /// From where to where the undo would move something.
    moves: Vec<(&'c Path, &'c Path)>,
}

/// Refuses if later work is in the way of undoing `changes` in their order.
pub fn check_in_turn(
    session: &Session<'_>,
    changes: &[RecordedChange],
    only_below: Option<&Path>,
) -> Result<(), Refusal> {
    let mut layers: Vec<Layer<'_>> = Vec::new();
    for change in changes {
        let net = NetChange::of(change, only_below);
        let observe_after_layers = |path: &Path, kind: Kind, expected: Option<&State>| match trace(&layers, path) {
            Ok(state) => Ok(Observed::Known(state)),
            Err(on_disk) => observe(session, change.id, &on_disk, kind, expected),
        };
        let pending = net.pending(session, &observe_after_layers)?;
        let states = net.entries.iter().filter(|(path, _)| pending.paths.contains(*path));
        layers.push(Layer {
            states: states.map(|(path, entry)| (*path, entry.before)).collect(),
            moves: pending.moves.iter().map(|moved| (moved.to, moved.from)).collect(),
        });
    }
    Ok(())
}

/// The state that the layers would give a path, or else where that entry is on the disk now.
fn trace(layers: &[Layer<'_>], path: &Path) -> Result<State, PathBuf> {
    let mut path = path.to_owned();
    for Layer { states, moves } in layers.iter().rev() {
        if let Some(state) = states.get(path.as_path()) {
            return Ok((*state).clone());
        }
        match moves.iter().find_map(|(from, to)| moved_along(&path, to, from)) {
            Some(before_the_undo) => path = before_the_undo,
            // A layer that deletes or restores something above the path lists all that is below afterwards.
            None if path.ancestors().any(|above| states.contains_key(above)) => return Ok(State::Absent),
            None if moves.iter().any(|(from, _)| path.starts_with(from)) => return Ok(State::Absent),
            None => {}
        }
    }
    Err(path)
}
