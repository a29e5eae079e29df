// Package parallel lets a pure package use every core without starting a goroutine:
// its caller lends it a way to run a loop.
package parallel

import "cmp"

// Loop calls f(0) to f(n-1), in any order and perhaps together, and returns when
// all have. The nil Loop calls them in turn.
type Loop func(n int, f func(i int))

// Each runs the loop.
func (l Loop) Each(n int, f func(i int)) {
	if l != nil && n > 1 {
		l(n, f)
		return
	}
	for i := range n {
		f(i)
	}
}

// part is about a tenth of a millisecond of work on operations. Less is not worth
// waking another core for.
const part = 128

// InParts calls f for stretches that cover 0 to n.
func (l Loop) InParts(n int, f func(from, to int)) {
	if n <= part {
		f(0, n)
		return
	}
	l.Each((n+part-1)/part, func(i int) { f(i*part, min(n, (i+1)*part)) })
}

// Beside is InParts with one more task.
func (l Loop) Beside(task func(), n int, f func(from, to int)) {
	if n <= part {
		l = nil
	}
	l.Each(1+(n+part-1)/part, func(i int) {
		if i == 0 {
			task()
		} else {
			f((i-1)*part, min(n, i*part))
		}
	})
}

// Try is InParts for an f that can fail. It returns the error of the earliest part.
func (l Loop) Try(n int, f func(from, to int) error) error {
	if n <= part {
		return f(0, n)
	}
	errs := make([]error, n/part+1)
	l.InParts(n, func(from, to int) { errs[from/part] = f(from, to) })
	return cmp.Or(errs...)
}
