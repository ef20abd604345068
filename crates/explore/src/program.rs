//! The lowered program as OUT keeps it. States point into the models too, so they must go on with those that they began with.

use crate::folder;
use std::{path::Path, sync::Arc};
use unmaze_ir::Module;

/// The digest of the program without its models, and then the whole module.
#[derive(Clone, Default)]
pub struct Program(Arc<[u8]>);

impl Program {
    /// The module that an exploration in `out` began with, if that is of the same program, or else `fresh`.
    pub fn choose(out: Option<&Path>, own_digest: [u8; 32], fresh: Module) -> (Self, Module) {
        let bytes = [&own_digest[..], &unmaze_ir::encode(std::slice::from_ref(&fresh))].concat();
        let read = |kept: Vec<u8>| {
            let module = unmaze_ir::decode(kept.strip_prefix(&own_digest)?).ok()?.pop()?;
            unmaze_ir::verify(&module).ok().map(|()| (Self(kept.into()), module))
        };
        let kept = out.and_then(folder::kept_program).filter(|kept| *kept != bytes);
        kept.and_then(read).unwrap_or((Self(bytes.into()), fresh))
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.0
    }
}
