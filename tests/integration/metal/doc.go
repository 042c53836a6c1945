// Package metal tests the metal provider on machines that run only systemd and sshd, with no route out.
package metal
