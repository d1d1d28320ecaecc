package idmint

import (
	"net"
	"os"
	"runtime"
	"syscall"
	"time"
	"unsafe"
)

// On the others, Go may do 64-bit atomics with a lock, which other processes would not share.
const canBorrow = runtime.GOARCH != "arm" && runtime.GOARCH != "mips" && runtime.GOARCH != "mipsle"

const (
	termsBytes  = int(unsafe.Sizeof(termsFile{}))
	cursorBytes = int(unsafe.Sizeof(cursorFile{}))
)

type mappings struct {
	terms, cursors []byte
}

// mapLoan gives no loan if the files are not fit to use. The caller still has to close them.
func mapLoan(files []*os.File, borrower uint16, window time.Duration) loan {
	if len(files) != 2 || borrower >= 2*mostBorrowers {
		return loan{}
	}
	m := &mappings{
		terms:   mapSealed(files[0], termsBytes, syscall.PROT_READ),
		cursors: mapSealed(files[1], cursorBytes, syscall.PROT_READ|syscall.PROT_WRITE),
	}
	if m.terms == nil || m.cursors == nil {
		m.unmap()
		return loan{}
	}
	// For a handle that is dropped without Close. A call keeps its handle alive, since it has yet to unlock it.
	runtime.SetFinalizer(m, (*mappings).unmap)
	return loan{
		terms:    (*termsFile)(unsafe.Pointer(&m.terms[0])),
		cursors:  (*cursorFile)(unsafe.Pointer(&m.cursors[0])),
		borrower: borrower,
		window:   window,
		mappings: m,
	}
}

// mapSealed refuses a file that is short or could shrink, since to touch a page past its end kills the program.
func mapSealed(file *os.File, bytes, protection int) []byte {
	const getSeals, sealShrink = 1034, 2 // F_GET_SEALS and F_SEAL_SHRINK
	defer runtime.KeepAlive(file)
	seals, _, errno := syscall.Syscall(syscall.SYS_FCNTL, file.Fd(), getSeals, 0)
	if errno != 0 || seals&sealShrink == 0 {
		return nil
	}
	if info, err := file.Stat(); err != nil || info.Size() < int64(bytes) {
		return nil
	}
	pages, err := syscall.Mmap(int(file.Fd()), 0, bytes, protection, syscall.MAP_SHARED)
	if err != nil {
		return nil
	}
	return pages
}

// unmap may be called again, or on nil.
func (m *mappings) unmap() {
	if m != nil {
		// Munmap fails only for what is not mapped.
		_, _ = syscall.Munmap(m.terms), syscall.Munmap(m.cursors)
		*m = mappings{}
	}
}

// readWithFiles is Read, but it also gives the descriptors that came with the bytes. Package net has the kernel
// make them close-on-exec.
func readWithFiles(socket net.Conn, buffer []byte) (int, []*os.File, error) {
	unix, ok := socket.(*net.UnixConn)
	if !ok {
		n, err := socket.Read(buffer)
		return n, nil, err
	}
	control := make([]byte, syscall.CmsgSpace(2*4)) // The kernel closes any more than a loan's two.
	n, controlBytes, _, _, err := unix.ReadMsgUnix(buffer, control)
	if err != nil {
		return 0, nil, err
	}
	var files []*os.File
	messages, _ := syscall.ParseSocketControlMessage(control[:controlBytes])
	for i := range messages {
		descriptors, _ := syscall.ParseUnixRights(&messages[i]) // A message of another type has none.
		for _, descriptor := range descriptors {
			files = append(files, os.NewFile(uintptr(descriptor), "loan"))
		}
	}
	return n, files, nil
}

// resetOnClose is a net.Dialer's Control. If nothing listens on a port of this host, the kernel may pick that
// very port as the source, and the socket connects to itself. Package net then closes it, and an orderly close
// would keep the port from a starting daemon for a minute.
func resetOnClose(_, _ string, socket syscall.RawConn) error {
	return socket.Control(func(descriptor uintptr) {
		_ = syscall.SetsockoptLinger(int(descriptor), syscall.SOL_SOCKET, syscall.SO_LINGER, &syscall.Linger{Onoff: 1})
	})
}

// groupOf gives the number of a file's group, if this process can know it.
func groupOf(path string) (uint32, bool) {
	const unmapped = 65534 // as a user namespace shows a group that it doesn't have
	var status syscall.Stat_t
	err := syscall.Stat(path, &status)
	return status.Gid, err == nil && status.Gid != unmapped
}
