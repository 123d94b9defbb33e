//! `palisade [OPTIONS] [DIR]...`

use std::io::IsTerminal;
use std::sync::Arc;

use super::{Answer, Options, output};
use crate::control::Control;
use crate::policy::Action;
use crate::sandbox::{Folder, Watcher};
use crate::server;
use crate::tools::Toolbox;

pub(super) fn run(options: &Options) -> Answer {
    let toolbox = Arc::new(options.toolbox(Watcher::new())?);
    if std::io::stdin().is_terminal() {
        output::note(
            "waiting for an MCP client on standard input. A client starts this program itself: see `palisade init` and `palisade --help`. Ctrl-C ends it.",
        );
    }
    let early = toolbox.clone();
    std::thread::Builder::new().stack_size(crate::threads::STACK_BYTES).spawn(move || {
        warm_up(&early);
        early.index.maintain(&early.authorizer);
    })?;
    server::serve(toolbox)?;
    Ok(true)
}

/// Compiles the top rules while the client is still shaking hands, and says at once if they have a mistake.
fn warm_up(toolbox: &Toolbox) {
    let control = Control::default();
    let session = toolbox.authorizer.session("", &control);
    for root in toolbox.authorizer.roots().iter() {
        let ruling = session.explain(&session.target_at(root.path.clone()), Action::List);
        if !ruling.decision.allowed {
            output::warning(&format!("{}: {}.", crate::printable::name(&root.path), ruling.why_not(true)));
        }
    }
    Folder::close_handles();
}
