//! pugixml, through the shim in `pugixml.cpp`.

use std::ffi::{CStr, CString, c_char, c_void};

unsafe extern "C" {
    safe fn pugi_new() -> *mut c_void;
    fn pugi_free(document: *mut c_void);
    fn pugi_load(document: *mut c_void, xml: *const u8, size: usize) -> bool;
    fn pugi_select(
        document: *const c_void,
        steps: *const *const c_char,
        count: usize,
    ) -> *const c_char;
}

/// Names as written, from below the root. The last may be `@name`.
pub struct Path {
    pointers: Vec<*const c_char>,
    _steps: Vec<CString>,
}

impl Path {
    pub fn new(steps: &[String]) -> Self {
        let steps: Vec<_> = steps
            .iter()
            .map(|step| CString::new(step.as_str()).unwrap())
            .collect();
        Self {
            pointers: steps.iter().map(|step| step.as_ptr()).collect(),
            _steps: steps,
        }
    }
}

/// A tree that is loaded again for each message.
pub struct Document(*mut c_void);

impl Default for Document {
    fn default() -> Self {
        Self(pugi_new())
    }
}

impl Document {
    pub fn load(&mut self, xml: &[u8]) -> bool {
        // SAFETY: the document is live, and pugixml copies the bytes.
        unsafe { pugi_load(self.0, xml.as_ptr(), xml.len()) }
    }

    /// The first value on the path.
    pub fn select(&self, path: &Path) -> Option<&[u8]> {
        // SAFETY: the steps are C strings that `path` owns. The result is null, or a C string that
        // lives until the document is next changed, which the borrow prevents.
        unsafe {
            let value = pugi_select(self.0, path.pointers.as_ptr(), path.pointers.len());
            (!value.is_null()).then(|| CStr::from_ptr(value).to_bytes())
        }
    }
}

impl Drop for Document {
    fn drop(&mut self) {
        // SAFETY: it came from `pugi_new` and is not used again.
        unsafe { pugi_free(self.0) }
    }
}
