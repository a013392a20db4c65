"""What the tests and the tools share: real servers, a real daemon, and footage to feed them."""
