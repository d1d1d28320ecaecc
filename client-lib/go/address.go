package idmint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
)

const (
	tcpScheme     = "tcp://"
	mostPathBytes = 107
)

// An address is where the daemon listens, as package net names it.
type address struct {
	network, target string
}

func parseAddress(text string) (address, error) {
	if !strings.Contains(text, "://") {
		if strings.HasPrefix(text, "@") {
			text = "./" + text // Package net would take it for an abstract socket, which anyone may make.
		}
		if len(text) > mostPathBytes || strings.Contains(text, "\x00") {
			return address{}, newError(ErrInvalid, "a socket's path has 1 to %d bytes and no NUL, unlike %s",
				mostPathBytes, quote(text))
		}
		return address{"unix", text}, nil
	}
	target := strings.TrimSuffix(strings.TrimPrefix(text, tcpScheme), "/")
	if !isHostAndPort(target) {
		// The address is not shown, since it may have a password in it.
		return address{}, newError(ErrInvalid, "the daemon's address must be a path, or like tcp://HOST:PORT; "+
			"a password goes in the file that IDMINT_PASSWORD_FILE names")
	}
	return address{"tcp", target}, nil
}

func isHostAndPort(text string) bool {
	host, port, err := net.SplitHostPort(text)
	if err != nil || host == "" || strings.ContainsAny(host, " /@") || !isPrintable(host) {
		return false
	}
	number, err := strconv.ParseUint(port, 10, 16)
	return err == nil && number != 0
}

func (a address) isTCP() bool { return a.network == "tcp" }

func (a address) String() string {
	if a.isTCP() {
		return tcpScheme + a.target
	}
	return printable(a.target)
}

func (a address) dial(ctx context.Context) (net.Conn, error) {
	if !a.isTCP() {
		return new(net.Dialer).DialContext(ctx, a.network, a.target)
	}
	socket, err := (&net.Dialer{Control: resetOnClose}).DialContext(ctx, a.network, a.target)
	// Package net gives up avoiding this after a few tries. We would take our own request for the reply.
	if err == nil && socket.LocalAddr().String() == socket.RemoteAddr().String() {
		socket.Close()
		return nil, syscall.ECONNREFUSED
	}
	return socket, err
}

// explain gives the cause and the remedy for a socket's error. Each system has its own numbers for the ways in
// which a daemon can be away, so that is the meaning of all that are not named.
func (a address) explain(err error) *Error {
	isSilent := isAnyOf(err, errSilence, syscall.EAGAIN, syscall.ETIMEDOUT)
	switch cause := causeOf(err); {
	case errors.Is(err, errDevelopmentDaemon):
		return newError(ErrNoDaemon, "the daemon at %s now runs with --dev, and its IDs could repeat the real ones "+
			"that this handle has had; stop it, and start the real daemon", a)
	case errors.Is(err, os.ErrPermission) && !a.isTCP():
		return newError(ErrNoPermission, "permission denied on the socket %s; %s", a, howToJoinGroup(a.target))
	case isAnyOf(err, os.ErrPermission, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.ENOBUFS):
		return newError(ErrSystem, "cannot connect to %s: %s; check this process's limits and its firewall", a, cause)
	case isSilent && a.isTCP():
		return newError(ErrTimeout, "idmintd at %s did not answer in time; check the network, and see the "+
			"daemon's log", a)
	case isSilent:
		return newError(ErrTimeout, "idmintd at %s did not answer in time; see `systemctl status idmint` and the "+
			"daemon's log", a)
	case a.isTCP():
		return newError(ErrNoDaemon, "no daemon answers at %s (%s); check the address, and that idmintd runs there "+
			"with `listen.tcp` or --dev", a, cause)
	default:
		return newError(ErrNoDaemon, "no daemon is running at %s (%s); start it with `systemctl start idmint`, or "+
			"point IDMINT_SOCKET at its socket", a, cause)
	}
}

// howToJoinGroup gives the group by number, since a container doesn't know the host's names. A process can't
// tell for sure what runs it, so every way is named.
func howToJoinGroup(socket string) string {
	group := "GID"
	if number, ok := groupOf(socket); ok {
		group = fmt.Sprint(number)
	}
	return fmt.Sprintf("give this process the socket's group, and start it again: in a pod, "+
		"`supplementalGroups: [%[1]s]`; in a container, `--group-add %[1]s`; in a systemd service, DynamicUser or "+
		"not, `SupplementaryGroups=%[1]s`; for a user, `usermod -aG idmint USER` and a new login", group)
}

// causeOf gives the innermost error's text, since the outer ones repeat the address or the path.
func causeOf(err error) string {
	if errors.Is(err, io.EOF) {
		return "it closed the connection"
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return printable(err.Error())
}

func isAnyOf(err error, targets ...error) bool {
	for _, target := range targets {
		if errors.Is(err, target) {
			return true
		}
	}
	return false
}
