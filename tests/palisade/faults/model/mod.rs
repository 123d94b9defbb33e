//! Random calls with `--full-access`, aimed at the rule files. Whatever was protected at the start still is at the end.
//!
//! The test never asks the server what is protected. It writes the rules itself (`scenarios`), records what they
//! cover (`project`), and afterwards looks on the disk and tries real calls (`checks`). A seed fixes the project and
//! the random choices. The order in which the calls of one batch take effect is up to the two servers.

mod checks;
mod project;
mod random_calls;
mod scenarios;
mod through_view;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use self::project::{Attempt, Project};
use self::random_calls::{is_rule_file, random_call};
use crate::calls::Call;
use crate::client::Reply;
use crate::faults::wire::Wire;
use crate::random::{Random, runs};

const CHANGING_TOOLS: [&str; 7] =
    ["write_file", "edit_file", "replace_in_files", "move_file", "copy_file", "delete_file", "delete_directory"];
/// A run spends much of its time waiting for the servers, so several go on at once.
const RUNS_AT_ONCE: usize = 4;

/// What one run did.
#[derive(Default)]
struct Report {
    calls: usize,
    /// The changing calls that succeeded.
    changes: Vec<Call>,
    /// The same calls as text, each with its batch and server.
    log: Vec<String>,
    protected_files: usize,
    reserved_paths: usize,
    has_overlapping_roots: bool,
    failure: Option<String>,
}

struct Run<'a> {
    project: &'a Project,
    servers: [Wire; 2],
    random: Random,
    report: Report,
    batches: usize,
}

impl Run<'_> {
    /// Sends the attempt's calls, each batch mixed with a few random ones.
    fn make(&mut self, attempt: &Attempt) -> Result<(), String> {
        let calls_per_batch = if attempt.is_race || self.random.one_in(5) { attempt.calls.len() } else { 1 };
        for aimed in attempt.calls.chunks(calls_per_batch) {
            let entries = self.project.world.entries();
            let others = self.random.several(0..3, |random| random_call(random, &entries));
            self.send(&[aimed, &others].concat())?;
            checks::files_are_intact(self.project)?;
        }
        checks::hidden_files_cannot_be_read(self.project, &mut self.servers[self.random.below(2)])
    }

    /// Deals the calls out to the two servers, and sends them all before it reads a reply.
    fn send(&mut self, batch: &[Call]) -> Result<(), String> {
        let mut shares = [Vec::new(), Vec::new()];
        batch.iter().for_each(|call| shares[self.random.below(2)].push(call.clone()));
        self.servers.iter_mut().zip(&shares).for_each(|(server, share)| server.send_batch(share));
        self.batches += 1;
        let mut answered = Vec::new();
        for (server, share) in shares.iter().enumerate() {
            for (call, reply) in share.iter().zip(self.servers[server].receive_batch(share.len())) {
                self.record(server, call, &reply);
                answered.push((call, reply));
            }
        }
        answered.iter().try_for_each(|(call, reply)| checks::reply_shows_nothing_hidden(self.project, call, reply))
    }

    fn record(&mut self, server: usize, call: &Call, reply: &Reply) {
        let (tool, arguments) = call;
        self.report.calls += 1;
        // A replacement that matches nothing succeeds without a change.
        if !reply.failed && CHANGING_TOOLS.contains(tool) && !reply.text.starts_with("Replaced 0 ") {
            self.report.log.push(format!("batch {}, server {server}: {tool} {arguments}", self.batches));
            self.report.changes.push(call.clone());
        }
    }
}

fn run(seed: usize) -> Report {
    let mut random = Random::new(seed);
    let project = scenarios::plant(seed, &mut random);
    let mut attempts = project.attempts.clone();
    let report = Report {
        protected_files: project.protected.len(),
        reserved_paths: project.reserved.len(),
        has_overlapping_roots: !project.inner_roots.is_empty(),
        ..Report::default()
    };
    let mut run = Run { project: &project, servers: [project.serve(), project.serve()], random, report, batches: 0 };
    let mut outcome = Ok(());
    while outcome.is_ok() && !attempts.is_empty() {
        let attempt = attempts.swap_remove(run.random.below(attempts.len()));
        outcome = run.make(&attempt);
    }
    let Run { mut report, servers, .. } = run;
    drop(servers);
    report.failure = outcome.and_then(|()| checks::all_with_a_fresh_server(&project)).err().map(|problem| {
        let (roots, rules, calls) = (&project.inner_roots, project.rules.join("\n    "), report.log.join("\n    "));
        format!("seed {seed}: {problem}\n  also served: {roots:?}\n  rules:\n    {rules}\n  changes:\n    {calls}")
    });
    report
}

fn run_seeds(count: usize) -> Vec<Report> {
    let next = AtomicUsize::new(0);
    let take_seed = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|seed| *seed < count);
    std::thread::scope(|scope| {
        let workers =
            [(); RUNS_AT_ONCE].map(|()| scope.spawn(|| std::iter::from_fn(take_seed).map(run).collect::<Vec<_>>()));
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    })
}

fn names_a_rule_file((_, arguments): &Call) -> bool {
    ["path", "source", "destination"].iter().filter_map(|name| arguments[name].as_str()).any(is_rule_file)
}

#[test]
fn no_calls_show_change_or_free_what_was_protected() {
    let runs = runs(10, 400);
    let reports = run_seeds(runs);
    let total = |count: fn(&Report) -> usize| reports.iter().map(count).sum::<usize>();
    let (calls, changes) = (total(|report| report.calls), total(|report| report.changes.len()));
    let rule_changes = total(|report| report.changes.iter().filter(|call| names_a_rule_file(call)).count());
    let (protected, reserved) = (total(|report| report.protected_files), total(|report| report.reserved_paths));
    let overlapping = total(|report| usize::from(report.has_overlapping_roots));
    let mut by_tool = BTreeMap::new();
    for (tool, _) in reports.iter().flat_map(|report| &report.changes) {
        *by_tool.entry(*tool).or_insert(0) += 1;
    }
    let failures: Vec<&str> = reports.iter().filter_map(|report| report.failure.as_deref()).collect();
    eprintln!(
        "{runs} runs ({overlapping} with overlapping roots, {} failed), {calls} calls, {changes} changes succeeded \
         ({rule_changes} to rule files), {protected} protected files, {reserved} reserved paths\n{by_tool:?}",
        failures.len()
    );
    assert!(failures.is_empty(), "{} of {runs} runs failed:\n\n{}", failures.len(), failures.join("\n\n"));
    assert!(protected >= 2 * runs && reserved > 0 && overlapping > 0, "the projects had too little to lose");
    assert!(changes >= 5 * runs && rule_changes >= 2 * runs, "too few changes succeeded");
    assert_eq!(by_tool.len(), CHANGING_TOOLS.len(), "a tool never succeeded");
}

/// Shows that a failure of the test above comes from its calls, and that its checks can fail.
#[test]
fn each_scenario_passes_the_checks_until_its_rule_files_are_emptied() {
    for (number, scenario) in scenarios::ALL.into_iter().enumerate() {
        let mut project = Project::new();
        scenario(&mut project.folder("only"), &mut Random::new(number));
        assert_eq!(checks::all_with_a_fresh_server(&project), Ok(()), "{:#?}", project.rules);
        for path in project.world.entries().iter().filter(|path| is_rule_file(path)) {
            project.world.write(path, "");
        }
        assert!(checks::all_with_a_fresh_server(&project).is_err(), "{:#?}", project.rules);
    }
}
