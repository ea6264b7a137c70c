---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: coredns.addons.x-k8s.io
spec:
  group: addons.x-k8s.io
  names:
    kind: CoreDNS
    listKind: CoreDNSList
    plural: coredns
    singular: coredns
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.engine
      name: Engine
      type: string
    - jsonPath: .status.healthy
      name: Healthy
      type: boolean
    - jsonPath: .status.replicas
      name: Replicas
      type: integer
    - jsonPath: .status.answering
      name: Answering
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: State
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.dnsIP
      name: Address
      priority: 1
      type: string
    - jsonPath: .status.image
      name: Image
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: CoreDNS describes a cluster's DNS. The oldest one in kube-system
          counts. Deleting it leaves DNS as it is.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec is the DNS that is wanted. Every field has a default.
            properties:
              antiAffinity:
                description: AntiAffinity keeps replicas on different nodes. The default
                  is Preferred.
                enum:
                - Required
                - Preferred
                type: string
              autoscale:
                description: Autoscale has the number of servers follow the size of
                  the cluster.
                properties:
                  includeUnschedulableNodes:
                    description: IncludeUnschedulableNodes counts every node.
                    type: boolean
                  ladder:
                    description: Ladder looks the number of replicas up in tables.
                    properties:
                      coresToReplicas:
                        description: CoresToReplicas has pairs of [cores, replicas].
                          The highest step that the cluster reaches counts, or else
                          the lowest.
                        items:
                          description: 'Step is a pair: a threshold, and the replicas
                            from there on.'
                          items:
                            format: int32
                            minimum: 0
                            type: integer
                          maxItems: 2
                          minItems: 2
                          type: array
                        type: array
                      nodesToReplicas:
                        description: NodesToReplicas has pairs of [nodes, replicas].
                        items:
                          description: 'Step is a pair: a threshold, and the replicas
                            from there on.'
                          items:
                            format: int32
                            minimum: 0
                            type: integer
                          maxItems: 2
                          minItems: 2
                          type: array
                        type: array
                    type: object
                  linear:
                    description: Linear gives a replica for so many cores or nodes,
                      whichever makes more.
                    properties:
                      coresPerReplica:
                        description: CoresPerReplica is in allocatable cores. Zero
                          leaves cores out.
                        minimum: 0
                        type: number
                      max:
                        description: Max is the most replicas. Zero is no limit.
                        format: int32
                        minimum: 0
                        type: integer
                      min:
                        description: Min is the fewest replicas. The default is 1.
                        format: int32
                        minimum: 0
                        type: integer
                      nodesPerReplica:
                        description: NodesPerReplica is in nodes. Zero leaves nodes
                          out.
                        minimum: 0
                        type: number
                      preventSinglePointFailure:
                        description: PreventSinglePointFailure gives at least two
                          replicas to a cluster of several nodes, even above max.
                        type: boolean
                    type: object
                    x-kubernetes-validations:
                    - message: min is above max
                      rule: '!has(self.min) || !has(self.max) || self.max == 0 ||
                        self.min <= self.max'
                type: object
                x-kubernetes-validations:
                - message: give either linear or ladder
                  rule: has(self.linear) != has(self.ladder)
              channel:
                description: Channel names the list of releases whose newest is run.
                  The default is stable. It is ignored when version is set.
                type: string
              corefile:
                description: |-
                  Corefile is the server's configuration, in which {{ .DNSDomain }} and {{ .DNSIP }} are filled in. If it is empty,
                  the ConfigMap coredns is the place to edit, and starts with a default.
                type: string
              disruptionBudget:
                description: DisruptionBudget limits evictions. The default lets one
                  replica go at a time. A budget that is already there stands.
                properties:
                  maxUnavailable:
                    anyOf:
                    - type: integer
                    - type: string
                    description: MaxUnavailable is the number, or percentage, of replicas
                      that may be gone.
                    x-kubernetes-int-or-string: true
                  minAvailable:
                    anyOf:
                    - type: integer
                    - type: string
                    description: MinAvailable is the number, or percentage, of replicas
                      that must stay.
                    x-kubernetes-int-or-string: true
                type: object
                x-kubernetes-validations:
                - message: give minAvailable or maxUnavailable, not both
                  rule: '!(has(self.minAvailable) && has(self.maxUnavailable))'
              dnsDomain:
                description: DNSDomain is the cluster's domain. The default is the
                  one in the Corefile, or cluster.local.
                maxLength: 253
                pattern: ^([A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*\.?)?$
                type: string
              dnsIP:
                description: DNSIP is the address of the Service kube-dns. The default
                  is the one that it has, or else the tenth of the Service range.
                pattern: ^[0-9A-Fa-f.:]*$
                type: string
              engine:
                description: 'Engine is the server to run: keeldns, or stock CoreDNS.
                  The default is coredns if version is set, and else keeldns.'
                enum:
                - keeldns
                - coredns
                type: string
              handBack:
                description: HandBack has the operator restore the DNS that it took
                  over, and remove its own. The condition HandedBack tells when.
                type: boolean
              image:
                description: Image is the server's image, in place of the release's.
                  For keeldns the default is the operator's own.
                type: string
              kernelCache:
                description: KernelCache has keeldns answer repeated queries from
                  eBPF. It needs Linux 6.6, and adds the capabilities BPF and NET_ADMIN.
                type: boolean
              loadBalancerIP:
                description: LoadBalancerIP is the address to ask of the load balancer.
                pattern: ^[0-9A-Fa-f.:]*$
                type: string
              nodeLocal:
                description: NodeLocal, if it is there at all, runs a resolver on
                  each node.
                properties:
                  address:
                    description: Address is where pods reach it. The default is 169.254.20.10.
                    pattern: ^[0-9A-Fa-f.:]*$
                    type: string
                  image:
                    description: Image is keeldns's image. The default is that of
                      the replicas if they run keeldns, and else the operator's own.
                    type: string
                  kernelCache:
                    description: KernelCache names the pods' interfaces, such as veth*,
                      on which eBPF answers repeated queries.
                    items:
                      type: string
                    type: array
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: NodeSelector adds to the choice of Linux nodes.
                    type: object
                  priorityClassName:
                    description: PriorityClassName is system-node-critical by default.
                    type: string
                  serveDNSIP:
                    description: |-
                      ServeDNSIP has it answer at dnsIP too, so that the kubelets need no change. The default is true. Set it to false
                      where kube-proxy is in IPVS mode.
                    type: boolean
                  updateStrategy:
                    description: UpdateStrategy is the DaemonSet's. By default the
                      new agent starts beside the old one.
                    properties:
                      rollingUpdate:
                        description: Rolling update config params. Present only if
                          type = "RollingUpdate".
                        properties:
                          maxSurge:
                            anyOf:
                            - type: integer
                            - type: string
                            description: |-
                              The maximum number of nodes with an existing available DaemonSet pod that
                              can have an updated DaemonSet pod during during an update.
                              Value can be an absolute number (ex: 5) or a percentage of desired pods (ex: 10%).
                              This can not be 0 if MaxUnavailable is 0.
                              Absolute number is calculated from percentage by rounding up to a minimum of 1.
                              Default value is 0.
                              Example: when this is set to 30%, at most 30% of the total number of nodes
                              that should be running the daemon pod (i.e. status.desiredNumberScheduled)
                              can have their a new pod created before the old pod is marked as deleted.
                              The update starts by launching new pods on 30% of nodes. Once an updated
                              pod is available (Ready for at least minReadySeconds) the old DaemonSet pod
                              on that node is marked deleted. If the old pod becomes unavailable for any
                              reason (Ready transitions to false, is evicted, or is drained) an updated
                              pod is immediately created on that node without considering surge limits.
                              Allowing surge implies the possibility that the resources consumed by the
                              daemonset on any given node can double if the readiness check fails, and
                              so resource intensive daemonsets should take into account that they may
                              cause evictions during disruption.
                            x-kubernetes-int-or-string: true
                          maxUnavailable:
                            anyOf:
                            - type: integer
                            - type: string
                            description: |-
                              The maximum number of DaemonSet pods that can be unavailable during the
                              update. Value can be an absolute number (ex: 5) or a percentage of total
                              number of DaemonSet pods at the start of the update (ex: 10%). Absolute
                              number is calculated from percentage by rounding up.
                              This cannot be 0 if MaxSurge is 0
                              Default value is 1.
                              Example: when this is set to 30%, at most 30% of the total number of nodes
                              that should be running the daemon pod (i.e. status.desiredNumberScheduled)
                              can have their pods stopped for an update at any given time. The update
                              starts by stopping at most 30% of those DaemonSet pods and then brings
                              up new DaemonSet pods in their place. Once the new pods are available,
                              it then proceeds onto other DaemonSet pods, thus ensuring that at least
                              70% of original number of DaemonSet pods are available at all times during
                              the update.
                            x-kubernetes-int-or-string: true
                        type: object
                      type:
                        description: Type of daemon set update. Can be "RollingUpdate"
                          or "OnDelete". Default is RollingUpdate.
                        type: string
                    type: object
                  watch:
                    description: Watch has it run the cluster's own Corefile, with
                      its own watch on the API server, and not ask the central replicas.
                    type: boolean
                type: object
              nodeSelector:
                additionalProperties:
                  type: string
                description: NodeSelector adds to the choice of Linux nodes.
                type: object
              patches:
                description: |-
                  Patches are partial objects, merged in order into those that have the same apiVersion, kind, name and namespace.
                  One that matches nothing is reported in status.errors.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              priorityClassName:
                description: PriorityClassName is system-cluster-critical by default.
                type: string
              replicas:
                description: Replicas is the number of servers. Without it and autoscale,
                  the number stays what it is, and is at least 2.
                format: int32
                minimum: 1
                type: integer
              resources:
                description: Resources are the server's requests and limits. By default
                  they are sized from the numbers of Nodes and Services.
                properties:
                  claims:
                    description: |-
                      Claims lists the names of resources, defined in spec.resourceClaims,
                      that are used by this container.

                      This field depends on the
                      DynamicResourceAllocation feature gate.

                      This field is immutable. It can only be set for containers.
                    items:
                      description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                      properties:
                        name:
                          description: |-
                            Name must match the name of one entry in pod.spec.resourceClaims of
                            the Pod where this field is used. It makes that resource available
                            inside a container.
                          type: string
                        request:
                          description: |-
                            Request is the name chosen for a request in the referenced claim.
                            If empty, everything from the claim is made available, otherwise
                            only the result of this request.
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  limits:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: |-
                      Limits describes the maximum amount of compute resources allowed.
                      More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                    type: object
                  requests:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: |-
                      Requests describes the minimum amount of compute resources required.
                      If Requests is omitted for a container, it defaults to Limits if that is explicitly specified,
                      otherwise to an implementation-defined value. Requests cannot exceed Limits.
                      More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                    type: object
                type: object
              reverseCIDRs:
                description: ReverseCIDRs replace in-addr.arpa and ip6.arpa as the
                  ranges in which the cluster answers reverse look-ups.
                items:
                  pattern: ^[0-9A-Fa-f.:]+/[0-9]+$
                  type: string
                type: array
              serviceType:
                description: ServiceType is the type of the Service kube-dns. The
                  default is the one that it has, or else ClusterIP.
                enum:
                - ClusterIP
                - NodePort
                - LoadBalancer
                type: string
              stubDomains:
                additionalProperties:
                  items:
                    type: string
                  type: array
                description: StubDomains add a server block for each domain, which
                  forwards it to the given servers. Each is IP or IP:PORT.
                type: object
              tolerations:
                description: Tolerations replace the default ones, which are for CriticalAddonsOnly
                  and the control plane.
                items:
                  description: |-
                    The pod this Toleration is attached to tolerates any taint that matches
                    the triple <key,value,effect> using the matching operator <operator>.
                  properties:
                    effect:
                      description: |-
                        Effect indicates the taint effect to match. Empty means match all taint effects.
                        When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                      type: string
                    key:
                      description: |-
                        Key is the taint key that the toleration applies to. Empty means match all taint keys.
                        If the key is empty, operator must be Exists; this combination means to match all values and all keys.
                      type: string
                    operator:
                      description: |-
                        Operator represents a key's relationship to the value.
                        Valid operators are Exists, Equal, Lt, and Gt. Defaults to Equal.
                        Exists is equivalent to wildcard for value, so that a pod can
                        tolerate all taints of a particular category.
                        Lt and Gt perform numeric comparisons (requires feature gate TaintTolerationComparisonOperators).
                      type: string
                    tolerationSeconds:
                      description: |-
                        TolerationSeconds represents the period of time the toleration (which must be
                        of effect NoExecute, otherwise this field is ignored) tolerates the taint. By default,
                        it is not set, which means tolerate the taint forever (do not evict). Zero and
                        negative values will be treated as 0 (evict immediately) by the system.
                      format: int64
                      type: integer
                    value:
                      description: |-
                        Value is the taint value the toleration matches to.
                        If the operator is Exists, the value should be empty, otherwise just a regular string.
                      type: string
                  type: object
                type: array
              trialNames:
                description: TrialNames must have an address on a new replica, if
                  they have one on those that serve, before it gets any client.
                items:
                  maxLength: 253
                  pattern: ^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*\.?$
                  type: string
                maxItems: 20
                type: array
              updateStrategy:
                description: UpdateStrategy is the Deployment's. The default adds
                  one replica at a time.
                properties:
                  rollingUpdate:
                    description: |-
                      Rolling update config params. Present only if DeploymentStrategyType =
                      RollingUpdate.
                    properties:
                      maxSurge:
                        anyOf:
                        - type: integer
                        - type: string
                        description: |-
                          The maximum number of pods that can be scheduled above the desired number of
                          pods.
                          Value can be an absolute number (ex: 5) or a percentage of desired pods (ex: 10%).
                          This can not be 0 if MaxUnavailable is 0.
                          Absolute number is calculated from percentage by rounding up.
                          Defaults to 25%.
                          Example: when this is set to 30%, the new ReplicaSet can be scaled up immediately when
                          the rolling update starts, such that the total number of old and new pods do not exceed
                          130% of desired pods. Once old pods have been killed,
                          new ReplicaSet can be scaled up further, ensuring that total number of pods running
                          at any time during the update is at most 130% of desired pods.
                        x-kubernetes-int-or-string: true
                      maxUnavailable:
                        anyOf:
                        - type: integer
                        - type: string
                        description: |-
                          The maximum number of pods that can be unavailable during the update.
                          Value can be an absolute number (ex: 5) or a percentage of desired pods (ex: 10%).
                          Absolute number is calculated from percentage by rounding down.
                          This can not be 0 if MaxSurge is 0.
                          Defaults to 25%.
                          Example: when this is set to 30%, the old ReplicaSet can be scaled down to 70% of desired pods
                          immediately when the rolling update starts. Once new pods are ready, old ReplicaSet
                          can be scaled down further, followed by scaling up the new ReplicaSet, ensuring
                          that the total number of pods available at all times during the update is at
                          least 70% of desired pods.
                        x-kubernetes-int-or-string: true
                    type: object
                  type:
                    description: Type of deployment. Can be "Recreate" or "RollingUpdate".
                      Default is RollingUpdate.
                    type: string
                type: object
              upstreams:
                description: Upstreams replace the servers of the Corefile's "forward
                  ." line. Each is IP or IP:PORT.
                items:
                  pattern: ^[\[\]0-9A-Fa-f.:]+$
                  type: string
                maxItems: 15
                type: array
              version:
                description: Version is a release of the engine, such as 1.8.4.
                type: string
              zoneSpread:
                description: ZoneSpread spreads replicas evenly over zones. The default
                  is Preferred. Required leaves out nodes that have no zone.
                enum:
                - Required
                - Preferred
                type: string
            type: object
            x-kubernetes-validations:
            - message: give replicas or autoscale, not both
              rule: '!(has(self.replicas) && has(self.autoscale))'
            - message: loadBalancerIP needs serviceType LoadBalancer
              rule: '!has(self.loadBalancerIP) || (has(self.serviceType) && self.serviceType
                == ''LoadBalancer'')'
          status:
            description: Status is what the operator last saw.
            properties:
              answering:
                description: Answering is the number of replicas, of any Deployment,
                  that gave the right answer when they were last asked.
                format: int32
                type: integer
              conditions:
                description: Conditions are Ready, Stalled, Available and HandedBack.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              deployment:
                description: 'Deployment names the one in kube-system that has the
                  replicas: coredns, or keeldns where that runs beside it.'
                type: string
              dnsDomain:
                description: DNSDomain is the domain in which replicas are asked for
                  the API server's name.
                type: string
              dnsIP:
                description: DNSIP is the address of the Service kube-dns.
                type: string
              engine:
                description: Engine is the server of the revision in service.
                enum:
                - keeldns
                - coredns
                type: string
              errors:
                description: Errors are all that is wrong, in words, whether or not
                  it holds anything up.
                items:
                  type: string
                type: array
              healthy:
                description: Healthy says that replicas answer for the cluster's names.
                  It stays true while a bad change is held back.
                type: boolean
              image:
                description: Image is the image of the revision in service.
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation of the resource
                  that this status is about.
                format: int64
                type: integer
              refused:
                description: Refused are the latest revisions that failed. One that
                  is still wanted is tried again after five minutes.
                items:
                  description: Refusal is a revision that failed.
                  properties:
                    cause:
                      description: Cause is what went wrong.
                      type: string
                    revision:
                      description: Revision names it.
                      type: string
                    time:
                      description: Time is when it failed.
                      format: date-time
                      type: string
                  required:
                  - cause
                  - revision
                  - time
                  type: object
                type: array
              replicas:
                description: Replicas is the number that is wanted.
                format: int32
                type: integer
              revision:
                description: Revision is the last Corefile and pod template that was
                  rolled out in full. The ConfigMap coredns-REVISION holds it.
                type: string
              rollout:
                description: Rollout is the revision that has passed its trial and
                  is on its way.
                properties:
                  revision:
                    description: Revision names it.
                    type: string
                  since:
                    description: Since is when it last took a step.
                    format: date-time
                    type: string
                required:
                - revision
                - since
                type: object
              sizedFor:
                description: SizedFor is the number of Services and pods for which
                  the default resources have room.
                format: int32
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
