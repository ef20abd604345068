//! Keeps a target from writing outside its scratch folder, and from TCP, by Landlock.

use crate::RunnerError;
use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError,
    Scope, path_beneath_rules,
};
use std::{
    io,
    os::fd::{OwnedFd, RawFd},
    path::Path,
};

/// The first version that can forbid TCP, of Linux 6.7.
const NEEDED: ABI = ABI::V4;
/// Writing to these changes nothing.
const HARMLESS: [&str; 3] = ["/dev/null", "/dev/zero", "/dev/full"];

/// Rules under which everything can be read, and only `scratch` changed.
pub fn rules(scratch: &Path) -> Result<OwnedFd, RunnerError> {
    let make = || -> Result<Option<OwnedFd>, RulesetError> {
        let ruleset = Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(AccessFs::from_write(NEEDED))?
            .handle_access(AccessNet::from_all(NEEDED))?
            // Devices can be shielded from Linux 6.10 on, and signals and abstract sockets kept inside from 6.12 on.
            .set_compatibility(CompatLevel::BestEffort)
            .handle_access(AccessFs::IoctlDev)?
            .scope(Scope::from_all(ABI::V6))?
            .set_compatibility(CompatLevel::HardRequirement)
            .create()?
            .add_rules(path_beneath_rules([scratch], AccessFs::from_write(NEEDED)))?
            .add_rules(path_beneath_rules(HARMLESS, AccessFs::WriteFile | AccessFs::Truncate))?;
        Ok(ruleset.into())
    };
    make()
        .map_err(|cause| RunnerError::CannotConfine(cause.to_string()))?
        .ok_or_else(|| RunnerError::CannotConfine("it is switched off".into()))
}

/// Puts this process under `rules` for good. It makes only system calls, so it can follow a `fork`.
pub fn enter(rules: RawFd) -> io::Result<()> {
    // SAFETY: plain system calls.
    let has_failed = unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0
            || libc::syscall(libc::SYS_landlock_restrict_self, rules, 0) < 0
    };
    if has_failed { Err(io::Error::last_os_error()) } else { Ok(()) }
}
