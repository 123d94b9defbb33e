//! Runs a command so that the rules bind all that it does to the served directories. Linux only.
//!
//! The process splits in two. The child enters namespaces of its own, mounts a FUSE filesystem over each served
//! directory, and becomes the command. The parent stays outside, where it sees the real files, and answers that
//! filesystem's requests: the *view*. Each request is a plan for `authz`, so nothing here knows a rule.
//!
//! The invariant: the command starts only once every protection is in place, and reaches the real directories by no
//! other way than the view.

mod events;
mod namespace;
mod outside;
mod process;
mod report;
mod run;
mod view;

use std::ffi::OsString;
use std::io;

use self::outside::Outside;
pub use self::process::Ending;
use self::process::{Child, Fork};
use self::run::Run;
use self::view::View;
use crate::authz::{Authorizer, EXEC, Session};
use crate::control::Control;
use crate::policy::{Action, CommandRun};
use crate::printable;
use crate::sandbox::{Kind, Root, Roots};

/// Why the command was not started.
#[derive(Debug, thiserror::Error)]
pub enum ExecError {
    #[error("{0} is a file, and exec serves only directories")]
    NotADirectory(String),
    #[error("{path} cannot be used: {why}")]
    Denied { path: String, why: String },
    #[error(
        "git tracks {path}, so `git show` would print it, though {why}.\n\
         If it is a secret, take it out of the repository and its history, or use a clone without it.\n\
         To start all the same, pass --allow-git-history. The file then stays closed, but git's copies of it do not."
    )]
    TrackedSecret { path: String, why: String },
    #[error("cannot start the view: {0}")]
    Io(#[from] io::Error),
}

/// The process must have one thread. `tell` prints a line for the person.
pub fn run(authorizer: Authorizer, command: &[OsString], tell: fn(&str)) -> Result<Ending, ExecError> {
    let (authorizer, control): (&'static Authorizer, _) = (Box::leak(authorizer.into()), Control::unlimited());
    if let Some(file) = authorizer.roots().iter().find(|root| root.kind != Kind::Directory) {
        return Err(ExecError::NotADirectory(printable::name(&file.path).into()));
    }
    let (mounted, binary) = (outermost(authorizer.roots()), std::env::current_exe()?);
    let outside = Outside::of(&authorizer.session(EXEC, &control), &mounted, &binary);
    let child = match process::fork()? {
        Fork::Child(parent) => namespace::become_command(&parent, &mounted, &outside, command, tell),
        Fork::Parent(child) => child,
    };

    // Recovery comes first, since it may put a rule file back.
    if !authorizer.flags().readonly {
        crate::fs::recover(authorizer).iter().for_each(|note| tell(note));
    }
    let session = authorizer.session(EXEC, &control);
    check_roots(&session)?;
    let _ = authorizer.store().command_run.set(CommandRun::new(&session.rules(), binary, &outside.read_only));
    serve(authorizer, &mounted, child, tell)
}

/// One view serves a root and the roots inside it.
fn outermost(roots: &Roots) -> Vec<&Root> {
    roots.iter().filter(|root| roots.holding(&root.path).is_some_and(|outer| outer.path == root.path)).collect()
}

fn check_roots(session: &Session<'_>) -> Result<(), ExecError> {
    let roots = session.authorizer.roots();
    for id in roots.ids() {
        let ruling = session.explain(&session.target_at(roots.by_id(id).path.clone()), Action::List);
        if !ruling.decision.allowed {
            return Err(ExecError::Denied {
                path: printable::name(&ruling.entry.path()).into(),
                why: ruling.why_not(true),
            });
        }
        if let Some(secret) =
            (!session.authorizer.flags().allows_git_history).then(|| session.tracked_secret(id)).flatten()
        {
            return Err(ExecError::TrackedSecret {
                path: roots.shown(&secret.entry.path()),
                why: secret.why_not(true),
            });
        }
    }
    Ok(())
}

fn serve(
    authorizer: &'static Authorizer,
    mounted: &[&Root],
    child: Child,
    tell: fn(&str),
) -> Result<Ending, ExecError> {
    // A child that cannot mount has said why.
    let Some((devices, owners)) = child.receive_mounts(mounted.len())? else { return Ok(child.wait()?) };
    let run: &'static Run = Box::leak(Run::new(authorizer, owners, tell).into());
    let views = mounted.iter().zip(devices).map(|(root, device)| View::serve(run, &root.path, device));
    let views: Vec<&View> = views.collect::<io::Result<_>>()?;
    events::follow(run, views.clone(), child.id())?;
    child.start()?;
    let ending = child.wait();
    run.finish(&views);
    Ok(ending?)
}
