//! A shared library, loaded at run time.

use std::mem::ManuallyDrop;

use libloading::os::unix::{self, RTLD_NOW};

use super::devices::{Absent, Found};

/// Never unloaded: drivers leave threads running.
pub struct Library(ManuallyDrop<unix::Library>);

impl Library {
    pub fn open(name: &str) -> Option<Self> {
        // SAFETY: only the machine's drivers are ever opened.
        let library = unsafe { unix::Library::open(Some(name), RTLD_NOW) };
        library.ok().map(|library| Self(ManuallyDrop::new(library)))
    }

    /// # Safety
    /// `F` must be the type of a pointer to the named function.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Found<F> {
        // SAFETY: the caller's promise.
        let symbol = unsafe { self.0.get::<F>(name) };
        symbol.map(|symbol| *symbol).map_err(|_| Absent(format!("the driver lacks {name}")))
    }
}

/// Declares a struct of C functions, and how to find them in a [`Library`].
macro_rules! c_functions {
    (struct $name:ident { $($field:ident = $symbol:literal($($parameter:ty),*) -> $result:ty;)+ }) => {
        struct $name {
            $($field: unsafe extern "C" fn($($parameter),*) -> $result,)+
        }

        impl $name {
            fn find(library: &$crate::needs::c_functions::Library) -> $crate::needs::devices::Found<Self> {
                // SAFETY: each type is the one that the API's header declares.
                Ok(unsafe { Self { $($field: library.function($symbol)?,)+ } })
            }
        }
    };
}
pub(super) use c_functions;

/// What a C function wrote into a zeroed buffer.
pub fn text(buffer: &[u8]) -> String {
    let text = buffer.split(|&byte| byte == 0).next().unwrap_or_default();
    String::from_utf8_lossy(text).trim().to_owned()
}
