package idmint

import (
	"fmt"
	"net"
	"os"
	"reflect"
	"runtime"
	"sync"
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

// withBatch gives a handle that has IDs left in its batch.
func withBatch(t *testing.T, g *Generator) *Generator {
	t.Helper()
	waitFor(t, "a batch", func() bool {
		must(t, errorOf(g.NextN(background, 300)))
		batch := g.own.batch.Load()
		return batch != nil && batch.taken.Load()+10 < batch.numbers.count
	})
	return g
}

func TestACopyOfAHandleRefusesToWork(t *testing.T) {
	d := startDaemon(t)
	for _, g := range []*Generator{borrow(t, d.open("exact")), withBatch(t, d.open("buffered"))} {
		copied := new(Generator)
		reflect.ValueOf(copied).Elem().Set(reflect.ValueOf(g).Elem()) // go vet refuses the plain way.
		is(t, errorOf(copied.Next(background)), ErrInvalid)
		is(t, errorOf(copied.ToText(background, 1)), ErrInvalid)
		is(t, copied.Close(), ErrInvalid)
		next(t, g)
	}
}

func TestABatchServesOnlyTheCallsThatItSuits(t *testing.T) {
	d := startDaemon(t)
	g := withBatch(t, d.open("buffered"))
	equal(t, nextFor(t, g, "acme"), 1)
	is(t, errorOf(g.NextUUID(background)), ErrWrongKind)
	equal(t, next(t, withBatch(t, d.open("sharded:21")))%16, 5)
}

func TestANewLoansOwnWordIsNotJudgedByTheOldOnesNumbers(t *testing.T) {
	flags := []string{"--dev", "--tcp", "off", "--http", "off"}
	d := newDaemon(t, config).start(flags...)
	g := borrow(t, d.open("exact"))
	must(t, errorOf(g.NextN(background, 100)))
	d.kill()
	must(t, os.RemoveAll(d.path("state")))
	d.start(flags...)

	other := borrow(t, d.open("exact"))
	old := g.loan.mappings
	waitFor(t, "a key to bring a new loan", func() bool { return nextFor(t, g, "acme") > 0 && g.loan.mappings != old })
	last := next(t, other)
	equal(t, last < 100, true)
	equal(t, next(t, g), last+1)
}

func TestBorrowersThatRaceForAWordShareNoNumber(t *testing.T) {
	const each = 200_000
	terms, cursors := new(termsFile), new(cursorFile)
	terms.lender.Store(1)
	terms.shape = shape{increment: 1, countBits: 63}
	terms.limits.tickLimit.Store(1)
	terms.limits.countLimit.Store(1 << 62)
	cursors.word.Store(1)

	var taken [2][]uint64
	var running sync.WaitGroup
	for i := range taken {
		running.Add(1)
		go func(l loan, taken *[]uint64) {
			defer running.Done()
			for tries := 0; tries < each; tries++ {
				if numbers := l.take(placeNote{}, 0, 1, 0); numbers.count > 0 {
					*taken = append(*taken, numbers.first)
				}
			}
		}(loan{terms: terms, cursors: cursors, borrower: uint16(i)}, &taken[i])
	}
	running.Wait()

	all := append(taken[0], taken[1]...)
	equal(t, len(all) >= each, true)
	isSeen := make([]bool, len(all)+1)
	for _, number := range all {
		equal(t, isSeen[number], false)
		isSeen[number] = true
	}
}

func TestNobodyTakesFromAWordWhileItsNumbersAreBeingFetched(t *testing.T) {
	g := borrow(t, startDaemon(t).open("exact"))
	for _, c := range []*call{{count: 1}, {namesKey: true, key: "acme", count: 1}} {
		isAtHand := func() bool {
			numbers, _ := g.takeAtHand(c)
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
