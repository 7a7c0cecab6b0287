//! pugixml, through the shim in `pugixml.cpp`.

use std::ffi::{CStr, CString, c_char, c_void};

unsafe extern "C" {
    safe fn pugi_new() -> *mut c_void;
    fn pugi_free(document: *mut c_void);
    fn pugi_load(document: *mut c_void, xml: *const u8, size: usize) -> bool;
    fn pugi_load_file(document: *mut c_void, path: *const c_char) -> bool;
    fn pugi_next_record(document: *const c_void, last: *mut c_void) -> *mut c_void;
    fn pugi_select_from(
        node: *mut c_void,
        steps: *const *const c_char,
        count: usize,
    ) -> *const c_char;
    fn pugi_compile(xpath: *const c_char) -> *mut c_void;
    fn pugi_free_query(query: *mut c_void);
    fn pugi_evaluate(document: *const c_void, query: *const c_void) -> *const c_char;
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

/// The same path as a compiled XPath.
pub struct Query(*mut c_void);

impl Query {
    pub fn new(steps: &[String]) -> Self {
        let xpath = CString::new(format!("/*/{}", steps.join("/"))).unwrap();
        // SAFETY: it is a C string, and XML names joined so make a valid XPath.
        Self(unsafe { pugi_compile(xpath.as_ptr()) })
    }
}

impl Drop for Query {
    fn drop(&mut self) {
        // SAFETY: it came from `pugi_compile` and is not used again.
        unsafe { pugi_free_query(self.0) }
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

    pub fn load_file(&mut self, path: &std::path::Path) -> bool {
        let path = CString::new(path.as_os_str().as_encoded_bytes()).unwrap();
        // SAFETY: the document is live, and the path is a C string.
        unsafe { pugi_load_file(self.0, path.as_ptr()) }
    }

    /// Gives `take` the first value on each path, for each child of the root's last child.
    pub fn select_in_records(&self, paths: &[Path], mut take: impl FnMut(&[u8])) {
        let mut record = std::ptr::null_mut();
        // SAFETY: as in `select`; `record` is null or a node of this document.
        unsafe {
            while let Some(next) = std::ptr::NonNull::new(pugi_next_record(self.0, record)) {
                record = next.as_ptr();
                for path in paths {
                    let value =
                        pugi_select_from(record, path.pointers.as_ptr(), path.pointers.len());
                    assert!(!value.is_null());
                    take(CStr::from_ptr(value).to_bytes());
                }
            }
        }
    }

    /// The first value that the query selects.
    pub fn evaluate(&self, query: &Query) -> Option<&[u8]> {
        // SAFETY: both are live, and the result is as for `select`.
        unsafe {
            let value = pugi_evaluate(self.0, query.0);
            (!value.is_null()).then(|| CStr::from_ptr(value).to_bytes())
        }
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
