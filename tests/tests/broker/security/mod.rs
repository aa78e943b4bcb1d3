//! Every way of authenticating, and the ACLs that the manual lists, on a broker that demands them.

mod acls;
mod issuer;
mod mechanisms;
mod secured;

use anyhow::Result;

use self::secured::Secured;

/// They share a test so as to share a broker, which takes long to start.
#[test]
fn each_mechanism_works_and_rotates_and_the_listed_acls_are_exactly_enough() -> Result<()> {
    let broker = Secured::start()?;
    mechanisms::check_all(&broker)?;
    acls::check_all(&broker)
}
