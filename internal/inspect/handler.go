package inspect

import (
	"encoding/json"
	"net/http"
	"net/netip"
	"strconv"
	"time"

	"github.com/keeldns/keeldns/internal/traffic"
)

// maxExplained bounds the queries under way, each of which may wait for an upstream.
const maxExplained = 4

type handler struct {
	subject    Subject
	explaining chan struct{}
	audience   audience
}

// NewHandler answers a Client's requests. It does not ask which user sends them, as an Endpoint does.
func NewHandler(subject Subject) http.Handler {
	h := &handler{subject: subject, explaining: make(chan struct{}, maxExplained), audience: audience{subject: subject}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+aboutPath, h.serveAbout)
	mux.HandleFunc("POST "+explainPath, h.serveExplain)
	mux.HandleFunc("POST "+trafficPath, h.serveTraffic)
	return withoutBrowsers(http.MaxBytesHandler(mux, maxRequest))
}

// withoutBrowsers keeps web pages out, which can send requests to a workstation's loopback. A browser gives each POST
// an Origin, and the Host of a page that has rebound its name is that name.
func withoutBrowsers(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host, err := netip.ParseAddrPort(r.Host)
		if err != nil || !host.Addr().IsLoopback() || r.Header["Origin"] != nil {
			http.Error(w, "this port is for keeldns explain and keeldns top", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (h *handler) serveAbout(w http.ResponseWriter, r *http.Request) {
	about, err := h.subject.About(r.Context())
	respond(w, about, err)
}

func (h *handler) serveExplain(w http.ResponseWriter, r *http.Request) {
	var q Question
	if err := json.NewDecoder(r.Body).Decode(&q); err != nil {
		http.Error(w, "reading the question: "+err.Error(), http.StatusBadRequest)
		return
	}
	select {
	case h.explaining <- struct{}{}:
		defer func() { <-h.explaining }()
		way, err := h.subject.Explain(r.Context(), q)
		respond(w, way, err)
	default:
		http.Error(w, "the server is explaining too many queries at once; try again", http.StatusTooManyRequests)
	}
}

func respond[T any](w http.ResponseWriter, value T, err error) {
	if err != nil {
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // It fails only if the client has gone.
}

// serveTraffic sends a line of JSON for each frame, for as long as the client reads them.
func (h *handler) serveTraffic(w http.ResponseWriter, r *http.Request) {
	rows, err := strconv.Atoi(r.URL.Query().Get(rowsParameter))
	if err != nil || rows < 1 {
		rows = traffic.MaxRows
	}
	frames, ok := h.audience.join()
	if !ok {
		http.Error(w, "the server has too many watchers already", http.StatusTooManyRequests)
		return
	}
	defer h.audience.leave(frames)
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Time{}) // It would end the request.
	w.Header().Set("Content-Type", "application/x-ndjson")
	for control.Flush() == nil {
		select {
		case <-r.Context().Done():
			return
		case frame := <-frames:
			_ = control.SetWriteDeadline(time.Now().Add(patience))
			_ = json.NewEncoder(w).Encode(frame.Thin(rows)) // Flush reports a failure.
		}
	}
}
