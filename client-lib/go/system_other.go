//go:build !linux

package idmint

import (
	"net"
	"os"
	"syscall"
	"time"
)

// The daemon runs only on Linux, so here it is in a container or on another host, and shares no memory.
const canBorrow = false

type mappings struct{}

func mapLoan([]*os.File, uint16, time.Duration) loan { return loan{} }

func (*mappings) unmap() {}

func readWithFiles(socket net.Conn, buffer []byte) (int, []*os.File, error) {
	n, err := socket.Read(buffer)
	return n, nil, err
}

func resetOnClose(string, string, syscall.RawConn) error { return nil }

func groupOf(string) (uint32, bool) { return 0, false }
