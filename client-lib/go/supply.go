package idmint

import (
	"sync/atomic"
	"time"
)

// After so many numbers straight from the loan's own word, a supply checks whether a batch would be faster. A
// smaller batch would save nothing, and could be wasted.
const smallestLentBatch = 256

// A supply is where the numbers of one name come from without a round trip: first its batch, and then its word
// in the loan. Its methods need the handle's lock.
type supply struct {
	batch atomic.Pointer[batch] // Generator.take takes from it with no lock.
	supplyState
}

type supplyState struct {
	style             *style // what its numbers came with
	hasOwnWord        bool   // It takes from the loan's own word, and otherwise from its place, if it has one.
	isOfPlainIntegers bool   // Its numbers are IDs as they are.
	place             placeNote
	highest           uint64 // the highest number that the handle has had of this name
	pace              pace
	lastFirst         uint64 // the first number of the daemon's last reply
}

// take gives from 1 to wanted numbers, or none.
func (s *supply) take(loan *loan, wanted uint64) run {
	if batch := s.batch.Load(); batch != nil {
		if numbers := batch.take(wanted); numbers.count > 0 {
			return numbers
		}
		s.dropBatch()
	}
	if !loan.isMapped() || !s.hasOwnWord && s.place.tenancy == 0 {
		return run{}
	}
	if s.hasOwnWord && s.pace.used >= smallestLentBatch && loan.window > 0 {
		return s.takeBatch(loan, wanted)
	}
	return s.takeLent(loan, wanted)
}

func (s *supply) takeLent(loan *loan, wanted uint64) run {
	return s.countTaken(loan.take(s.place, s.highest, wanted, loan.clock.millis()))
}

// lendsPlainIntegersSingly tells whether take would go straight to the loan's own word, for a number that is an
// ID as it is.
func (s *supply) lendsPlainIntegersSingly() bool {
	return s.hasOwnWord && s.isOfPlainIntegers && s.pace.used < smallestLentBatch && s.batch.Load() == nil
}

// countTaken must see each run that is taken from the loan. It returns the same run.
func (s *supply) countTaken(numbers run) run {
	if numbers.count > 0 {
		s.highest = numbers.last()
		s.pace.used += numbers.count
	}
	return numbers
}

func (s *supply) takeBatch(loan *loan, wanted uint64) run {
	now := monotonicNow()
	size := s.pace.batchSize(now)
	s.pace = pace{since: now, window: loan.window}
	if size < smallestLentBatch {
		size = 0
	}
	return s.keep(s.takeLent(loan, greater(size, wanted)), wanted, now+loan.window)
}

// keep gives up to wanted of the numbers, and makes a batch of the rest.
func (s *supply) keep(numbers run, wanted uint64, expires time.Duration) run {
	if wanted < numbers.count {
		rest := numbers.after(wanted)
		s.batch.Store(&batch{numbers: rest, style: s.style, expiry: expiry{at: expires}})
		numbers.count = wanted
	}
	return numbers
}

func (s *supply) dropBatch() {
	if batch := s.batch.Swap(nil); batch != nil {
		s.pace.used -= batch.close()
	}
}

// shut stops all taking until the next open, and gives the size of the next batch.
func (s *supply) shut() uint64 {
	s.dropBatch()
	size := s.pace.batchSize(monotonicNow())
	s.hasOwnWord, s.place, s.pace = false, placeNote{}, pace{}
	return size
}

// open goes on from the daemon's grant. Only the handle's own supply may have the loan's own word.
func (s *supply) open(style *style, loan *loan, grant *grant, isOwn bool) {
	s.shut() // A reply can show that the call belongs to another supply than the one that was shut for it.
	s.style, s.isOfPlainIntegers = style, style.gives(integers) && style.fieldMask == 0
	s.highest = grant.run.last()
	s.pace = pace{used: grant.run.count, since: grant.askedAt, window: grant.window}
	if isOwn && style.writing != serial {
		s.hasOwnWord = loan.isMapped()
	} else if loan.hasPlace(grant.place) {
		s.place = grant.place
		s.pace.window = 0 // With a place, it has no more need of batches.
	}
}

// checkOrder must see each of the daemon's replies. If one would make the handle's IDs fall, since the daemon has
// gone on from a word that a stray write moved back, it gives how many more numbers to drop. Otherwise it gives 0.
func (s *supply) checkOrder(numbers run, style *style) (behind uint64) {
	// No word can take the daemon below its own earlier reply. So it has been rewound or has a new state, and
	// may never get back to the highest. A serial's counts may also start again with a new style.
	if numbers.first <= s.lastFirst || style.writing == serial && (s.style == nil || *s.style != *style) {
		s.highest = 0
	}
	s.lastFirst = numbers.first
	if s.highest == 0 || numbers.first > s.highest {
		return 0
	}
	gap := s.highest - lesser(numbers.last(), s.highest)
	return greater(gap/greater(numbers.stride, 1), 1)
}
