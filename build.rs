//! Links the release binary by `layout.ld`, which puts the functions that a server runs side by side.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=layout.ld");
    let setting = |name| env::var(name).unwrap_or_default();
    // Rust links this target with its own lld, unless the user chose a linker. Not all read the script.
    let is_lld = setting("TARGET") == "x86_64-unknown-linux-gnu"
        && setting("RUSTC_LINKER").is_empty()
        && !setting("CARGO_ENCODED_RUSTFLAGS").contains("link");
    if is_lld && setting("PROFILE") == "release" {
        println!("cargo::rustc-link-arg-bins=-T{}/layout.ld", setting("CARGO_MANIFEST_DIR"));
    }
}
