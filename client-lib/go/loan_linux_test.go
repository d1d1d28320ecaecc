package idmint

import (
	"fmt"
	"net"
	"os"
	"reflect"
	"runtime"
	"syscall"
	"testing"
)

func borrow(t *testing.T, g *Generator) *Generator {
	t.Helper()
	waitFor(t, "a loan", func() bool { return next(t, g) > 0 && g.loan.isMapped() })
	return g
}

func TestReloadsAndCloseLeaveNoMappingOrDescriptor(t *testing.T) {
	d := startDaemon(t)
	descriptors := openDescriptors(t)
	g := borrow(t, d.open("exact"))
	for i := 0; i < 3; i++ {
		old := g.loan.mappings
		d.reload()
		waitFor(t, "a new loan", func() bool { return next(t, g) > 0 && g.loan.mappings != old })
		equal(t, mappedLoans(t), 1)
		equal(t, openDescriptors(t), descriptors+1)
	}
	must(t, g.Close())
	equal(t, mappedLoans(t), 0)
	equal(t, openDescriptors(t), descriptors)
}

func TestAHandleThatIsDroppedLeavesNoMappingOrDescriptor(t *testing.T) {
	d := startDaemon(t)
	descriptors := openDescriptors(t)
	g, err := Open("exact", WithSocket(d.path("s")))
	must(t, err)
	borrow(t, g)
	waitFor(t, "the handle to be collected", func() bool {
		runtime.GC()
		return mappedLoans(t) == 0 && openDescriptors(t) == descriptors
	})
}

func TestACopyOfAHandleRefusesToWork(t *testing.T) {
	g := borrow(t, startDaemon(t).open("exact"))
	copied := new(Generator)
	reflect.ValueOf(copied).Elem().Set(reflect.ValueOf(g).Elem()) // go vet refuses the plain way.
	is(t, copied.Close(), ErrInvalid)
	next(t, g)
	must(t, g.Close())
	is(t, errorOf(copied.Next(background)), ErrInvalid)
	is(t, errorOf(copied.ToText(background, 1)), ErrInvalid)
}

func TestNobodyTakesFromAWordWhileItsNumbersAreBeingFetched(t *testing.T) {
	g := borrow(t, startDaemon(t).open("exact"))
	for _, c := range []*call{{count: 1}, {namesKey: true, key: "acme", count: 1}} {
		isAtHand := func() bool {
			numbers, _, err := g.takeAtHand(c)
			must(t, err)
			return numbers.count > 0
		}
		waitFor(t, "an open word", func() bool {
			_, _, err := g.take(background, c)
			return err == nil && isAtHand()
		})
		g.startFetch(c)
		equal(t, isAtHand(), false)
	}
}

// loanFiles gets a loan's two files from the daemon, as a handle does.
func loanFiles(d *daemon) []*os.File {
	socket, err := net.Dial("unix", d.path("s"))
	must(d.T, err)
	c := connection{socket: socket}
	defer c.close()
	reply, err := c.roundTrip(background, nextRequest{name: "exact", count: 1, borrows: true}.frame(0))
	must(d.T, err)
	d.Cleanup(reply.closeFiles)
	equal(d.T, len(reply.files), 2)
	return reply.files
}

func TestReceivedDescriptorsAreClosedOnExec(t *testing.T) {
	for _, file := range loanFiles(startDaemon(t)) {
		flags, _, _ := syscall.Syscall(syscall.SYS_FCNTL, file.Fd(), syscall.F_GETFD, 0)
		equal(t, flags, syscall.FD_CLOEXEC)
	}
}

func TestFilesThatCouldKillTheProgramAreNotMapped(t *testing.T) {
	d := startDaemon(t)
	files := loanFiles(d)
	terms, cursors := files[0], files[1]
	unsealed, err := os.Create(d.path("unsealed"))
	must(t, err)
	defer unsealed.Close()
	must(t, unsealed.Truncate(int64(cursorBytes)))

	equal(t, mapLoan([]*os.File{terms, unsealed}, 0, 0).mappings, nil)
	equal(t, mapLoan([]*os.File{terms}, 0, 0).mappings, nil)
	equal(t, mapLoan(files, 2*mostBorrowers, 0).mappings, nil)
	equal(t, mapSealed(cursors, cursorBytes+1, syscall.PROT_READ) == nil, true)
	equal(t, mappedLoans(t), 0)

	defer mapLoan(files, 0, 0).mappings.unmap()
	equal(t, mappedLoans(t), 1)
}

func TestRealIDsEndTheUseOfADevelopmentDaemonsLoan(t *testing.T) {
	development := newDaemon(t, config).start("--dev", "--tcp", "off", "--http", "off")
	g := borrow(t, development.open("exact"))
	real := newDaemon(t, "{node: 39, scope: host, generators: {exact: {type: sequence, lend: off}}}")
	real.succeed(real.idmintd("--init"))
	must(t, errorOf(real.start().open("exact").NextN(background, 1000)))

	// As when a link is pointed elsewhere, and the connection is then lost.
	g.connection.address.target = real.path("s")
	g.connection.close()
	nextFor(t, g, "a")
	equal(t, next(t, g), 1001)
	equal(t, mappedLoans(t), 0)
}

func TestAHandleKnowsABoundedNumberOfKeys(t *testing.T) {
	g := startDaemon(t).open("exact")
	for key := 0; key < mostPlaces; key++ {
		g.addKey(fmt.Sprint(key))
	}
	equal(t, nextFor(t, g, "new"), 1)
	is(t, errorOf(g.NextFor(background, "\n")), ErrInvalid)
	equal(t, len(g.keys), mostPlaces)
}

func TestIntegersAndUUIDsAreTakenWithNoAllocation(t *testing.T) {
	d := startDaemon(t)
	exact, buffered, sharded, ordered := d.open("exact"), d.open("buffered"), d.open("sharded"), d.open("ordered")
	for name, take := range map[string]func(){
		"the own word": func() { next(t, exact) },
		"a place":      func() { nextFor(t, exact, "acme") },
		"a batch":      func() { next(t, buffered) },
		"an @field":    func() { nextFor(t, sharded, "21") },
		"a UUID":       func() { must(t, errorOf(ordered.NextUUID(background))) },
	} {
		// The average is rounded down, which leaves out the rare round trip or new batch.
		if allocations := testing.AllocsPerRun(20_000, take); allocations > 0 {
			t.Errorf("%s: %v allocations a call", name, allocations)
		}
	}
}
