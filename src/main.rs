//! The `palisade` binary.

/// A walk allocates on every thread at once, which the system allocators do much more slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    palisade::cli::run()
}
