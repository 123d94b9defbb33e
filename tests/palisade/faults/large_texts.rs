//! Memory follows the size of a file, and not the number of its lines or matches.

use serde_json::json;

use super::wire::Wire;
use crate::world::World;

#[test]
fn millions_of_lines_or_matches_take_little_memory() {
    let world = World::new(&[("commas", &",".repeat(16 << 20)), ("blank", &"\n".repeat(16 << 20))]);
    let mut wire = Wire::full_access(&world);
    assert!(wire.call("edit_file", json!({"path": "commas", "edits": [{"oldText": ",", "newText": ";"}]})).failed);
    assert!(!wire.call("read_text_file", json!({"path": "blank", "head": 1})).failed);
    // One offset for each line or match would alone take 128 MiB.
    let peak = wire.status("VmHWM") / 1024;
    assert!(peak < 120, "the server took {peak} MiB");
}
