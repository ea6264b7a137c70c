package operator

import (
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/keeldns/keeldns/api/v1alpha1"
)

// gauges mirror the status. They are vectors with no label so that they can be absent, as they are in an operator that
// is not the leader or has no resource, and set off no alert.
type gauges struct {
	healthy, ready, stalled, wanted, answering, errors *prometheus.GaugeVec
}

func newGauges(registry prometheus.Registerer) *gauges {
	gauge := func(name, help string) *prometheus.GaugeVec {
		vector := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, nil)
		registry.MustRegister(vector)
		return vector
	}
	return &gauges{
		healthy:   gauge("keeldns_operator_healthy", "1 if replicas answer."),
		ready:     gauge("keeldns_operator_ready", "1 if all that the resource asks for is rolled out."),
		stalled:   gauge("keeldns_operator_stalled", "1 if something is wrong that waiting will not cure."),
		wanted:    gauge("keeldns_operator_replicas_wanted", "Replicas that are wanted."),
		answering: gauge("keeldns_operator_replicas_answering", "Replicas that gave the right answer."),
		errors:    gauge("keeldns_operator_errors", "Entries in status.errors."),
	}
}

func (g *gauges) set(status *v1alpha1.Status) {
	for gauge, condition := range map[*prometheus.GaugeVec]string{
		g.healthy: v1alpha1.ConditionAvailable, g.ready: v1alpha1.ConditionReady, g.stalled: v1alpha1.ConditionStalled,
	} {
		var value float64
		if meta.IsStatusConditionTrue(status.Conditions, condition) {
			value = 1
		}
		gauge.WithLabelValues().Set(value)
	}
	g.wanted.WithLabelValues().Set(float64(status.Replicas))
	g.answering.WithLabelValues().Set(float64(status.Answering))
	g.errors.WithLabelValues().Set(float64(len(status.Errors)))
}

func (g *gauges) clear() {
	for _, gauge := range []*prometheus.GaugeVec{g.healthy, g.ready, g.stalled, g.wanted, g.answering, g.errors} {
		gauge.Reset()
	}
}
