package manifests

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

var percentOfNodes = regexp.MustCompile(`^(100|[1-9]?[0-9])%$`)

// nodeStrategy fills in what a strategy leaves out. The API server's own default for maxUnavailable would clash with a surge.
func nodeStrategy(given appsv1.DaemonSetUpdateStrategy) (strategy appsv1.DaemonSetUpdateStrategy, err error) {
	switch given.Type {
	case appsv1.OnDeleteDaemonSetStrategyType:
		return appsv1.DaemonSetUpdateStrategy{Type: given.Type}, nil
	case "", appsv1.RollingUpdateDaemonSetStrategyType:
	default:
		return strategy, fmt.Errorf("the node agent's update strategy is RollingUpdate or OnDelete, not %q", given.Type)
	}
	var update appsv1.RollingUpdateDaemonSet
	if given.RollingUpdate != nil {
		update = *given.RollingUpdate
	}
	if err := errors.Join(checkNodeCount("maxSurge", update.MaxSurge), checkNodeCount("maxUnavailable", update.MaxUnavailable)); err != nil {
		return strategy, err
	}
	switch surges, stops := someNodes(update.MaxSurge), someNodes(update.MaxUnavailable); {
	case surges && !stops:
		update.MaxUnavailable = new(intstr.FromInt32(0))
	case stops && !surges:
		update.MaxSurge = new(intstr.FromInt32(0))
	case update.MaxSurge == nil:
		update.MaxSurge, update.MaxUnavailable = new(intstr.FromString("10%")), new(intstr.FromInt32(0))
	case update.MaxUnavailable == nil:
		update.MaxUnavailable = new(intstr.FromInt32(1))
	default:
		return strategy, errors.New("the node agent's rolling update needs exactly one of maxSurge and maxUnavailable above 0")
	}
	return appsv1.DaemonSetUpdateStrategy{Type: appsv1.RollingUpdateDaemonSetStrategyType, RollingUpdate: &update}, nil
}

func checkNodeCount(name string, count *intstr.IntOrString) error {
	if count == nil || count.Type == intstr.Int && count.IntVal >= 0 || percentOfNodes.MatchString(count.StrVal) {
		return nil
	}
	return fmt.Errorf("the node agent's %s is %q; give a number of nodes, or a share such as 10%%", name, count)
}

func someNodes(count *intstr.IntOrString) bool {
	return count != nil && strings.TrimSuffix(count.String(), "%") != "0"
}
