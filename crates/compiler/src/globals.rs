//! The table of the bounds of global arrays and structures, by which the tracer knows their ends.

use crate::llvm::{Global, Linkage, Module, TypeKind};
use unmaze_abi::link;

/// The names of the C++ ABI's own tables, which no index from the input goes into.
const ABI_TABLES: &str = "_ZT";

/// Whether it is an aggregate of the source's whose size the linker cannot change.
fn has_bounds(module: Module, global: Global) -> bool {
    use Linkage::*;
    let is_exact = matches!(
        global.linkage(),
        LLVMExternalLinkage | LLVMInternalLinkage | LLVMLinkOnceODRLinkage | LLVMWeakODRLinkage
    );
    is_exact
        && global.is_ordinary_definition()
        && matches!(global.content_type().kind(), TypeKind::LLVMArrayTypeKind | TypeKind::LLVMStructTypeKind)
        && module.size_of(global.content_type()) > 1
        && !global.0.name().starts_with(ABI_TABLES)
}

/// Adds a [`link::GlobalBounds`] for each, which the linker keeps or drops together with it.
pub fn record_bounds(module: Module) {
    let record = |global: Global| {
        let fields = module.packed(&[global.0, module.int(64).constant(module.size_of(global.content_type()))]);
        let bounds = module.add_global("unmaze.bounds", fields.ty(), Linkage::LLVMPrivateLinkage);
        bounds.initialise(fields);
        bounds.place(link::GLOBALS_SECTION, align_of::<link::GlobalBounds>() as u32);
        bounds.join_comdat_of(global);
        // A linker can tie nothing to a constant that it may merge with its like.
        global.keep_distinct();
        module.associate(bounds, global);
        bounds
    };
    let records: Vec<Global> =
        module.globals().into_iter().filter(|&global| has_bounds(module, global)).map(record).collect();
    module.keep_from_optimiser(&records);
}
