package top

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/keeldns/keeldns/internal/inspect"
	"github.com/keeldns/keeldns/internal/terminal"
)

// The view has a screen of its own, without a cursor, on which long lines are cut.
const (
	enterScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l"
	leaveScreen = "\x1b[?7h\x1b[?25h\x1b[?1049l"
	home        = "\x1b[H"
	eraseLine   = "\x1b[2K"
	eraseBelow  = "\x1b[J"
	controlC    = 3
	controlD    = 4
)

// Show redraws the Report on a terminal each second, until q is pressed or ctx ends.
func (w *Watch) Show(ctx context.Context, in, out *os.File, view View) error {
	keys := make(chan byte)
	if term.IsTerminal(int(in.Fd())) {
		before, err := term.MakeRaw(int(in.Fd()))
		if err != nil {
			return err
		}
		defer func() { _ = term.Restore(int(in.Fd()), before) }() // It fails only if the terminal has gone.
		go readKeys(in, keys)
	}
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	defer signal.Stop(resized)
	ticker := time.NewTicker(inspect.FrameEvery)
	defer ticker.Stop()
	_, _ = out.WriteString(enterScreen) // draw reports a failure.
	defer func() { _, _ = out.WriteString(leaveScreen) }()

	for report, paused := w.Report(view), false; ; {
		if err := draw(out, report, view, paused); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-resized:
		case <-ticker.C:
		case key := <-keys:
			switch key {
			case 'q', controlC, controlD:
				return nil
			case 'p', ' ':
				paused = !paused
			case 'g':
				all := Groupings()
				view.Grouping, paused = all[(slices.Index(all, view.Grouping)+1)%len(all)], false
			}
		}
		if !paused {
			report = w.Report(view)
		}
	}
}

func readKeys(in io.Reader, keys chan<- byte) {
	for key := make([]byte, 1); ; keys <- key[0] {
		if _, err := io.ReadFull(in, key); err != nil {
			return
		}
	}
}

// draw writes the screen at once and over the last one, so that it does not flicker.
func draw(out *os.File, r *Report, view View, paused bool) error {
	var (
		size    Size
		text    bytes.Buffer
		printer = terminal.Printer{Out: &text, Color: terminal.For(out).Color}
		legend  = "   q quit  g group  p pause"
	)
	if paused {
		legend = "   PAUSED: p goes on"
	}
	size.Width, size.Height, _ = term.GetSize(int(out.Fd())) // Without a size nothing is left out.
	r.Print(printer, view.Grouping, size, legend)
	lines := bytes.Split(bytes.TrimSuffix(text.Bytes(), []byte("\n")), []byte("\n"))
	screen := []byte(home + eraseLine)
	if size.Height == 0 || len(lines) < size.Height {
		lines = append(lines, []byte(eraseBelow))
	} else {
		lines = lines[:size.Height]
	}
	_, err := out.Write(append(screen, bytes.Join(lines, []byte("\r\n"+eraseLine))...))
	return err
}
