// Package guest tests the Debian package under systemd, in the machine of scripts/with-guest.
// The tests run outside the machine and share it, one after another.
package guest
