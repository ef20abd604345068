//! LLVM's lists of special cases, which the sanitizers and their coverage take.

use super::*;

unsafe extern "C" {
    fn unmaze_parse_cases(text: *const u8, length: usize, error: *mut *mut c_char) -> *mut c_void;
    fn unmaze_has_case(list: *mut c_void, section: *const c_char, kind: *const c_char, name: *const c_char) -> bool;
    fn unmaze_free_cases(list: *mut c_void);
}

pub struct SpecialCases(*mut c_void);

impl SpecialCases {
    /// An error names its line.
    pub fn parse(file: &[u8]) -> Result<Self, String> {
        let mut error = std::ptr::null_mut();
        let list = ffi!(unmaze_parse_cases(file.as_ptr(), file.len(), &mut error));
        if !list.is_null() {
            return Ok(Self(list));
        }
        let message = ffi!(std::ffi::CStr::from_ptr(error)).to_string_lossy().into_owned();
        ffi!(llvm_sys::core::LLVMDisposeMessage(error));
        Err(message)
    }

    /// Whether a line `kind:PATTERN` in `section` matches `name`.
    pub fn has(&self, section: &str, kind: &str, name: &str) -> bool {
        let [section, kind, name] = [section, kind, name].map(module::c_string);
        ffi!(unmaze_has_case(self.0, section.as_ptr(), kind.as_ptr(), name.as_ptr()))
    }
}

impl Drop for SpecialCases {
    fn drop(&mut self) {
        ffi!(unmaze_free_cases(self.0));
    }
}
