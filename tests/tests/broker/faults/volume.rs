//! What can happen to the files of a worker that is not running.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use weir_tests::output;

/// Makes `to` a copy of `from`, whatever it was before.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    _ = fs::remove_dir_all(to);
    output(Command::new("cp").arg("-R").arg(from.join(".")).arg(to)).map(drop)
}

/// Flips a byte of, cuts short, or deletes, each of RocksDB's files of one kind.
pub fn damage(volume: &Path, dice: &mut fastrand::Rng) -> Result<()> {
    let (kind, harm) = ([".sst", ".sst", "MANIFEST"][dice.usize(..3)], dice.u8(..3));
    // How many files there are depends on timing, which must not change the faults that follow.
    let mut dice = dice.fork();
    let files = fs::read_dir(volume.join("rocksdb"))?.map(|file| Ok(file?.path()));
    for path in files.collect::<Result<Vec<PathBuf>>>()? {
        let mut bytes = fs::read(&path)?;
        if bytes.is_empty()
            || !path.file_name().is_some_and(|it| it.to_string_lossy().contains(kind))
        {
            continue;
        }
        let at = dice.usize(..bytes.len());
        match harm {
            0 => fs::remove_file(path)?,
            1 => fs::write(path, &bytes[..at])?,
            _ => {
                bytes[at] ^= 0xff;
                fs::write(path, bytes)?;
            }
        }
    }
    Ok(())
}
