//! Line tables in which a line is a pc plus one.

use evm2llvm_frontend::code::Pc;
use inkwell::debug_info::{
    AsDIScope, DICompileUnit, DIFlags, DIFlagsConstants, DWARFEmissionKind, DWARFSourceLanguage,
    DebugInfoBuilder, debug_metadata_version,
};
use inkwell::module::{FlagBehavior, Module};
use inkwell::values::FunctionValue;

use super::Emitter;

pub struct Lines<'ctx> {
    builder: DebugInfoBuilder<'ctx>,
    unit: DICompileUnit<'ctx>,
}

impl<'ctx> Lines<'ctx> {
    pub fn new(module: &Module<'ctx>, name: &str) -> Self {
        let version = module.get_context().i32_type().const_int(debug_metadata_version().into(), false);
        module.add_basic_value_flag("Debug Info Version", FlagBehavior::Warning, version);
        let (language, kind) = (DWARFSourceLanguage::C, DWARFEmissionKind::LineTablesOnly);
        let file = format!("{name}.evm");
        let (builder, unit) = module.create_debug_info_builder(
            true, language, &file, "", "evm2llvm", true, "", 0, "", kind, 0, false, false, "", "",
        );
        Self { builder, unit }
    }

    pub fn describe(&self, function: FunctionValue<'ctx>, name: &str) {
        let file = self.unit.get_file();
        let kind = self.builder.create_subroutine_type(file, None, &[], DIFlags::ZERO);
        let scope = self.unit.as_debug_info_scope();
        function.set_subprogram(self.builder.create_function(
            scope,
            name,
            None,
            file,
            1,
            kind,
            true,
            true,
            1,
            DIFlags::ZERO,
            true,
        ));
    }
}

impl Emitter<'_> {
    /// Says which opcode the next instructions come from.
    pub fn locate(&self, pc: Pc) {
        if let Some((lines, scope)) = self.debug.as_ref().zip(self.function().get_subprogram()) {
            let place = lines.builder.create_debug_location(
                self.context,
                pc + 1,
                0,
                scope.as_debug_info_scope(),
                None,
            );
            self.builder.set_current_debug_location(place);
        }
    }
}
