package budget

import "testing"

func TestSharesFitTheLimit(t *testing.T) {
	for _, limit := range []int64{48 * mib, 70 * mib, 170 * mib, 512 * mib, 64 << 30} {
		for _, b := range []Budget{For(limit), For(limit).WithKernel()} {
			shares := int64(b.Replies + b.Caches + b.Pending*pendingCost + b.Connections*connectionCost + b.Backlog)
			if shares > b.Heap()*3/4 || b.Heap() >= limit {
				t.Errorf("with %d MiB, the shares are %d MiB of a heap of %d MiB", limit/mib, shares/mib, b.Heap()/mib)
			}
		}
	}
}

func TestKubeadmsLimitAllowsItsMaxConcurrent(t *testing.T) {
	if b := For(170 * mib); b.Pending < 1000 {
		t.Errorf("only %d queries may wait", b.Pending)
	}
}

func TestTheKernelTableIsPaidFor(t *testing.T) {
	without := For(170 * mib)
	with := without.WithKernel()
	if with.Kernel == 0 || with.Heap()+int64(with.Kernel) != without.Heap() || with.Replies >= without.Replies {
		t.Errorf("%+v became %+v", without, with)
	}
}
