use std::os::unix::fs::PermissionsExt;

use rehearsal_support::Scratch;

#[test]
fn a_scratch_directory_goes_with_its_read_only_contents() {
    let scratch = Scratch::new("a/../very long label indeed");
    let path = scratch.path().to_owned();
    assert_eq!(path.canonicalize().unwrap(), path);
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    std::fs::create_dir_all(path.join("locked/inner")).unwrap();
    std::fs::set_permissions(path.join("locked"), PermissionsExt::from_mode(0o000)).unwrap();
    drop(scratch);
    assert!(!path.exists());
}
