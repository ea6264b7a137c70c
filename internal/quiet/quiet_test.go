package quiet_test

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/keeldns/keeldns/internal/quiet"
)

func pair(t *testing.T) (near, far net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if near, err = net.Dial("tcp", listener.Addr().String()); err == nil {
		far, err = listener.Accept()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	_ = near.(*net.TCPConn).SetWriteBuffer(16 << 10)
	return quiet.Conn(near), quiet.Conn(far)
}

func TestAWriteLargerThanTheBufferArrivesWhole(t *testing.T) {
	near, far := pair(t)
	sent := bytes.Repeat([]byte("0123456"), 100_000)
	go func() {
		defer near.Close()
		if n, err := near.Write(sent); n != len(sent) || err != nil {
			t.Errorf("wrote %d bytes: %v", n, err)
		}
	}()
	if got, err := io.ReadAll(far); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("read %d bytes: %v", len(got), err)
	}
}

func TestDeadlinesHold(t *testing.T) {
	near, _ := pair(t)
	_ = near.SetDeadline(time.Now().Add(10 * time.Millisecond))
	_, writeErr := near.Write(make([]byte, 16<<20))
	_, readErr := near.Read(make([]byte, 1))
	if !errors.Is(readErr, os.ErrDeadlineExceeded) || !errors.Is(writeErr, os.ErrDeadlineExceeded) {
		t.Errorf("the read gave %v, and the write %v", readErr, writeErr)
	}
}
