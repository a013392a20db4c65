"""What goes out to subscribers: its numbers and cursors, and the socket that it goes out on."""
