//! Checks bytes as XML and reports the wanted paths, in chunks of any size.
