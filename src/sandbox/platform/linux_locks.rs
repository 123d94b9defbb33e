//! The lock on a file that is being replaced.

use std::fs::{File, TryLockError};
use std::io;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;

use super::linux_mounts::{Share, share_of};

/// On NFS and SMB, `try_lock` needs a file that is open for writing.
pub fn locks_need_writing(file: &File) -> bool {
    share_of(file).is_some()
}

pub fn try_lock(file: &File) -> Result<(), TryLockError> {
    if share_of(file) == Some(Share::Smb) { try_lock_past_the_end(file) } else { file.try_lock() }
}

/// SMB keeps every other descriptor from locked bytes, those of this process too. So the lock is on a byte that no file has.
fn try_lock_past_the_end(file: &File) -> Result<(), TryLockError> {
    let (l_type, l_whence) = (libc::F_WRLCK as _, libc::SEEK_SET as _);
    let lock = libc::flock { l_type, l_whence, l_start: libc::off_t::MAX / 2, l_len: 1, l_pid: 0 };
    fcntl(file, FcntlArg::F_OFD_SETLK(&lock)).map(drop).map_err(|errno| match errno {
        Errno::EAGAIN | Errno::EACCES => TryLockError::WouldBlock,
        other => TryLockError::Error(io::Error::from(other)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_past_the_end_keeps_out_a_second_writer_and_covers_no_content() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let [first, second] = [(); 2].map(|()| file.reopen().unwrap());
        try_lock_past_the_end(&first).unwrap();
        assert!(matches!(try_lock_past_the_end(&second), Err(TryLockError::WouldBlock)));
        let content = libc::flock { l_type: libc::F_WRLCK as _, l_whence: 0, l_start: 0, l_len: 1 << 30, l_pid: 0 };
        fcntl(&second, FcntlArg::F_OFD_SETLK(&content)).unwrap();
        drop(first);
        try_lock_past_the_end(&second).unwrap();
    }
}
