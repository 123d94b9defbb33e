//! Finds out which tests cannot run on this machine, so that `cargo test` counts them as ignored and says why.
//!
//! The test harness can only ignore a test at compile time. Only the tests read the `cfg` names set here, and the
//! published crate leaves this file out. After a change to the machine, `touch build.rs` makes it look again.

use std::process::Command;

/// The first version of Landlock that has every restriction that the server asks for.
const FULL_LANDLOCK: i64 = 6;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let features = [
        ("has_mount_namespaces", has_mount_namespaces()),
        ("has_fuse", has_fuse()),
        ("has_landlock", landlock_version() > 0),
        ("has_full_landlock", landlock_version() >= FULL_LANDLOCK),
        ("runs_as_root", succeeds("sh", &["-c", "test $(id -u) = 0"])),
        // Tests for another system run in an emulator, which has no git.
        ("has_git", std::env::var_os("HOST") == std::env::var_os("TARGET")),
        ("has_script_command", succeeds("script", &["--version"])),
    ];
    for (name, is_present) in features {
        println!("cargo::rustc-check-cfg=cfg({name})");
        if is_present {
            println!("cargo::rustc-cfg={name}");
        }
    }
}

fn succeeds(program: &str, arguments: &[&str]) -> bool {
    cfg!(target_os = "linux") && Command::new(program).args(arguments).output().is_ok_and(|run| run.status.success())
}

/// The mount is private to a process that ends at once.
fn has_mount_namespaces() -> bool {
    let mount = ["--mount", "--propagation", "private", "mount", "-t", "tmpfs", "none", "."];
    let in_user_namespace = [&["--map-root-user"][..], &mount].concat();
    succeeds("nsenter", &["--version"]) && (succeeds("unshare", &mount) || succeeds("unshare", &in_user_namespace))
}

/// What `palisade exec` needs: the device, and mounting in a user namespace.
fn has_fuse() -> bool {
    succeeds("unshare", &["--map-root-user", "--mount", "sh", "-c", ": <> /dev/fuse && mount -t tmpfs none ."])
}

/// Less than 1 where the kernel has no Landlock.
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
#[expect(unsafe_code, reason = "a crate for this one call would become a build dependency of the published crate")]
fn landlock_version() -> i64 {
    const LANDLOCK_CREATE_RULESET: i64 = 444;
    const ASK_FOR_VERSION: usize = 1;
    unsafe extern "C" {
        fn syscall(number: i64, ...) -> i64;
    }
    // SAFETY: with a null pointer, a size of 0 and this flag, the call touches no memory and only returns a number.
    unsafe { syscall(LANDLOCK_CREATE_RULESET, std::ptr::null::<u8>(), 0_usize, ASK_FOR_VERSION) }
}

#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
fn landlock_version() -> i64 {
    0
}
