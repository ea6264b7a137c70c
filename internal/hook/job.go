package hook

import (
	"context"
	"fmt"
	"time"

	"github.com/keeldns/keeldns/internal/corefile"
)

// maxReason has room for a screenful of errors.
const maxReason = 4000

type condition struct {
	Type               string    `json:"type"`
	Status             string    `json:"status"`
	Reason             string    `json:"reason"`
	Message            string    `json:"message"`
	LastTransitionTime time.Time `json:"lastTransitionTime"`
}

// FailJob has the Job controller fail a Job for the given cause. Of a failed hook, helm 3 reports the Job's reason and
// nothing else, so this is the one way for a message to reach those who run it through Terraform.
func (a API) FailJob(ctx context.Context, name string, cause error) error {
	text := corefile.Clip(cause.Error(), maxReason)
	failure := condition{Type: "FailureTarget", Status: "True", Reason: "\n" + text, Message: text, LastTransitionTime: time.Now()}
	change := map[string]map[string][]condition{"status": {"conditions": {failure}}}
	if err := patch(ctx, a, object{"apis/batch/v1", "jobs/" + name + "/status"}, change); err != nil {
		return fmt.Errorf("this could not be put into the Job's status: %w", err)
	}
	return nil
}
