# Generated from core/src/resources by `UPDATE_MANIFESTS=1 cargo test crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: challengetemplates.kimo.kimo.io
spec:
  group: kimo.kimo.io
  names:
    categories:
    - kimo
    kind: ChallengeTemplate
    plural: challengetemplates
    singular: challengetemplate
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.instanceMode
      name: Mode
      type: string
    - jsonPath: .spec.ttl
      name: TTL
      type: string
    - jsonPath: .status.ready
      name: Ready
      type: boolean
    - jsonPath: .status.instanceCount
      name: Instances
      type: integer
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A challenge, from which each team's instance is made.
        properties:
          spec:
            default: {}
            description: What the challenge runs, and for how long.
            properties:
              category:
                description: The challenge's category, for display.
                type: string
              container:
                description: The container that each instance runs. Required. A change restarts no instance.
                properties:
                  aliases:
                    description: Further names by which the instance's containers reach this one.
                    items:
                      type: string
                    type: array
                  args:
                    description: Replaces the image's arguments.
                    items:
                      type: string
                    type: array
                  command:
                    description: Replaces the image's entrypoint.
                    items:
                      type: string
                    type: array
                  env:
                    description: Environment variables, as in a Pod.
                    items:
                      description: EnvVar represents an environment variable present in a Container.
                      properties:
                        name:
                          description: >-
                            Name of the environment variable. May consist of any printable ASCII characters
                            except '='.
                          type: string
                        value:
                          description: "Variable references $(VAR_NAME) are expanded using the previously defined environment variables in the container and any service environment variables. If a variable cannot be resolved, the reference in the input string will be unchanged. Double $$ are reduced to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e. \"$$(VAR_NAME)\" will produce the string literal \"$(VAR_NAME)\". Escaped references will never be expanded, regardless of whether the variable exists or not. Defaults to \"\"."
                          type: string
                        valueFrom:
                          description: >-
                            Source for the environment variable's value. Cannot be used if value is not
                            empty.
                          properties:
                            configMapKeyRef:
                              description: Selects a key of a ConfigMap.
                              properties:
                                key:
                                  description: The key to select.
                                  type: string
                                name:
                                  description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                  type: string
                                optional:
                                  description: Specify whether the ConfigMap or its key must be defined
                                  type: boolean
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            fieldRef:
                              description: "Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`, spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs."
                              properties:
                                apiVersion:
                                  description: Version of the schema the FieldPath is written in terms of, defaults to "v1".
                                  type: string
                                fieldPath:
                                  description: Path of the field to select in the specified API version.
                                  type: string
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            fileKeyRef:
                              description: >-
                                FileKeyRef selects a key of the env file. Requires the EnvFiles feature gate to
                                be enabled.
                              properties:
                                key:
                                  description: >-
                                    The key within the env file. An invalid key will prevent the pod from starting.
                                    The keys defined within a source may consist of any printable ASCII characters
                                    except '='. During Alpha stage of the EnvFiles feature gate, the key size is
                                    limited to 128 characters.
                                  type: string
                                optional:
                                  description: >-
                                    Specify whether the file or its key must be defined. If the file or key does
                                    not exist, then the env var is not published. If optional is set to true and the
                                    specified key does not exist, the environment variable will not be set in the Pod's
                                    containers. If optional is set to false and the specified key does not exist, an
                                    error will be returned during Pod creation.
                                  type: boolean
                                path:
                                  description: >-
                                    The path within the volume from which to select the file. Must be relative and
                                    may not contain the '..' path or start with '..'.
                                  type: string
                                volumeName:
                                  description: The name of the volume mount containing the env file.
                                  type: string
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            resourceFieldRef:
                              description: "Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported."
                              properties:
                                containerName:
                                  description: "Container name: required for volumes, optional for env vars"
                                  type: string
                                divisor:
                                  description: Specifies the output format of the exposed resources, defaults to "1"
                                  x-kubernetes-preserve-unknown-fields: true
                                resource:
                                  description: "Required: resource to select"
                                  type: string
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            secretKeyRef:
                              description: Selects a key of a secret in the pod's namespace
                              properties:
                                key:
                                  description: The key of the secret to select from. Must be a valid secret key.
                                  type: string
                                name:
                                  description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                  type: string
                                optional:
                                  description: Specify whether the Secret or its key must be defined
                                  type: boolean
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  files:
                    description: Read-only files and folders from ConfigMaps.
                    items:
                      description: One file or one folder, from a ConfigMap in the template's namespace.
                      properties:
                        configMap:
                          description: The ConfigMap's name. Required. The template is not ready while it is missing.
                          type: string
                        items:
                          description: Only these keys in the folder, each at a path of its own.
                          items:
                            description: One file in a folder.
                            properties:
                              key:
                                description: The key that holds it. Required.
                                type: string
                              mode:
                                description: Its mode, in place of the folder's.
                                type: string
                              path:
                                description: Its path in the folder, such as bin/start. Required.
                                type: string
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        key:
                          description: The key that holds a single file. Without it, each key is a file in a folder.
                          type: string
                        mode:
                          description: >-
                            The mode of each file, as quoted octal digits. The default is "0644". Root owns
                            them.
                          type: string
                        mountPath:
                          description: The absolute path of the file or the folder. Required.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  image:
                    description: >-
                      The image. Required. Unless security says otherwise, it must name a numeric
                      user other than root, and can write only to /tmp and its volumes.
                    type: string
                  imagePullPolicy:
                    description: >-
                      Always, IfNotPresent or Never, as in a Pod. With Always, each new pod gets what
                      the tag stands for by then.
                    type: string
                  liveness:
                    description: >-
                      Restarts the container once this has passed, and then failed three times in a
                      row.
                    properties:
                      command:
                        description: >-
                          What an exec probe runs in the container, with no shell. It passes if that
                          exits with 0.
                        items:
                          type: string
                        type: array
                      path:
                        description: The path of an http probe. The default is /.
                        type: string
                      periodSeconds:
                        description: >-
                          The seconds between two probes, and the most that one may take. The default is
                          2 for readiness and 10 for liveness.
                        type: integer
                      port:
                        description: >-
                          The port to probe. The default is the first exposed TCP port, else the first
                          TCP port.
                        type: integer
                      type:
                        description: >-
                          tcp, http, exec or none. The default is exec with a command, http with a path,
                          else tcp.
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  ports:
                    description: The ports that the container listens on.
                    items:
                      description: A port of the container.
                      properties:
                        containerPort:
                          description: The port's number. Required.
                          type: integer
                        expose:
                          description: Whether the port is open and part of the instance's Service.
                          type: boolean
                        name:
                          description: "The port's name: up to 15 lower-case letters, digits and hyphens. Players see it."
                          type: string
                        protocol:
                          description: TCP (the default) or UDP. A UDP port is reached via cluster or nodePort.
                          type: string
                        via:
                          description: "How an exposed port is reached. cluster (the default): from inside the cluster. nodePort: on a port of the nodes. http: by HTTPS on a hostname of its own. tls: as TCP behind TLS, on a hostname of its own."
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  readiness:
                    description: >-
                      How to tell that the container is ready. The default is tcp on the first
                      exposed TCP port, and no probe for a container that runs to completion.
                    properties:
                      command:
                        description: >-
                          What an exec probe runs in the container, with no shell. It passes if that
                          exits with 0.
                        items:
                          type: string
                        type: array
                      path:
                        description: The path of an http probe. The default is /.
                        type: string
                      periodSeconds:
                        description: >-
                          The seconds between two probes, and the most that one may take. The default is
                          2 for readiness and 10 for liveness.
                        type: integer
                      port:
                        description: >-
                          The port to probe. The default is the first exposed TCP port, else the first
                          TCP port.
                        type: integer
                      type:
                        description: >-
                          tcp, http, exec or none. The default is exec with a command, http with a path,
                          else tcp.
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  resources:
                    description: >-
                      Compute resources, as in a Pod. Unless it is limited here, a container may use
                      1 CPU, 512Mi of memory and 1Gi of disk, or what it requests if that is more.
                    properties:
                      limits:
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                        description: "The most that the container may use, such as memory: 256Mi."
                        type: object
                      requests:
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                        description: "What the container is guaranteed, such as cpu: 100m."
                        type: object
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  restartPolicy:
                    description: >-
                      Always (the default) keeps the container running, in a Deployment. OnFailure
                      and Never run it to completion, in one Pod. Only spec.container may set it.
                    type: string
                  security:
                    description: What it may do beyond the default.
                    properties:
                      allowPrivilegeEscalation:
                        description: Whether setuid programs gain their owner's rights.
                        type: boolean
                      capabilities:
                        description: >-
                          Linux capabilities to add, such as SYS_PTRACE. The restricted profile has none,
                          even for root.
                        items:
                          type: string
                        type: array
                      profile:
                        description: "restricted (the default): a numeric user other than root, on a read-only root. docker: as under docker run. jail: that, with SYS_ADMIN and no seccomp or AppArmor profile. privileged: everything. The last two need a namespace that is labelled as privileged."
                        type: string
                      runAsGroup:
                        description: The numeric group to run as, in place of the image's. It needs runAsUser.
                        type: integer
                      runAsUser:
                        description: The numeric user to run as, in place of the image's. 0 is root.
                        type: integer
                      writableRoot:
                        description: Whether the container may write to its root file system.
                        type: boolean
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  unhealthyThreshold:
                    description: >-
                      How many readiness probes in a row must fail before the instance is Unhealthy.
                      The default is 3.
                    type: integer
                  volumeMounts:
                    description: Where it sees the template's volumes.
                    items:
                      description: Where a container sees one of the template's volumes.
                      properties:
                        mountPath:
                          description: An absolute path. Required.
                          type: string
                        name:
                          description: The volume's name. Required.
                          type: string
                        readOnly:
                          description: Whether this container may only read it.
                          type: boolean
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  workingDir:
                    description: Replaces the image's working directory.
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              difficulty:
                description: The challenge's difficulty, for display.
                type: string
              egress:
                description: What the pods may connect to. The default is nothing.
                properties:
                  dns:
                    description: The cluster's DNS, which also answers for names outside the cluster.
                    type: boolean
                  internet:
                    description: >-
                      Every public address, and DNS. Private, link-local and cluster ranges stay
                      closed.
                    type: boolean
                  peers:
                    description: Particular pods or addresses.
                    items:
                      description: >-
                        Either pods, or a range of addresses. Labels never select the pod of another
                        instance.
                      properties:
                        cidr:
                          description: A range of addresses outside the cluster, such as 192.0.2.0/24.
                          type: string
                        namespace:
                          description: The namespace of the pods. The default is the instance's own.
                          type: string
                        podLabels:
                          additionalProperties:
                            type: string
                          description: Labels that the pods have. Without any, all pods of the namespace.
                          type: object
                        ports:
                          description: The ports, for TCP and UDP. Without any, all.
                          items:
                            type: integer
                          type: array
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
              flag:
                description: "Gives containers the flag: one for all, or one for each team. One for all needs flagSecretRef."
                properties:
                  containers:
                    description: The containers that get it. The default is the first, which is called challenge.
                    items:
                      type: string
                    type: array
                  env:
                    description: >-
                      The environment variable that holds the flag. The default is FLAG, unless there
                      is a file.
                    type: string
                  file:
                    description: The absolute path of a file that holds the flag.
                    type: string
                  format:
                    description: >-
                      What a team's flag looks like, with %s for its own part. The default is
                      flag{%s}.
                    type: string
                  key:
                    description: The key in the Secret. The default is flag, or with perTeam, key.
                    type: string
                  mode:
                    description: >-
                      The mode of that file, as quoted octal digits. Root owns it, so "0400" keeps it
                      for a setuid program. The default is "0644".
                    type: string
                  perTeam:
                    description: >-
                      Whether each team gets a flag of its own, derived from the Secret's value, or
                      with no Secret from a key that KIMO makes. Otherwise the Secret's value is the
                      flag.
                    type: boolean
                type: object
                x-kubernetes-preserve-unknown-fields: true
              flagSecretRef:
                description: The Secret that holds the flag. The template is not ready while it is missing.
                properties:
                  name:
                    description: The Secret's name.
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              instanceMode:
                description: "Who gets an instance of their own: perTeam (the default), perPlayer or shared. A second one for the same team, player or challenge waits in Pending."
                type: string
              lifecycle:
                description: Defaults for how this template's instances end.
                properties:
                  shutdownPolicy:
                    description: "What happens at an instance's deadline: Delete, DeleteForeground or Retain."
                    type: string
                  ttlSecondsAfterFinished:
                    description: How many seconds an instance stays after it has finished or failed.
                    type: integer
                type: object
                x-kubernetes-preserve-unknown-fields: true
              maxInstances:
                description: "How many instances may be live at once. More wait in Pending. Absent or 0: no cap."
                type: integer
              pod:
                description: Where and how the pods run.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: >-
                      More annotations for each pod. They may replace the two that keep Karpenter and
                      the cluster autoscaler from evicting it.
                    type: object
                  imagePullSecrets:
                    description: Secrets for pulling the images.
                    items:
                      description: A Secret in the template's namespace.
                      properties:
                        name:
                          description: The Secret's name.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  labels:
                    additionalProperties:
                      type: string
                    description: More labels for each pod.
                    type: object
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: Labels that the pod's node must have.
                    type: object
                  priorityClassName:
                    description: A PriorityClass, as in a Pod.
                    type: string
                  runtimeClassName:
                    description: A RuntimeClass, such as one for gVisor or Kata.
                    type: string
                  tolerations:
                    description: Taints that the pod's node may have, as in a Pod.
                    items:
                      description: >-
                        The pod this Toleration is attached to tolerates any taint that matches the
                        triple <key,value,effect> using the matching operator <operator>.
                      properties:
                        effect:
                          description: >-
                            Effect indicates the taint effect to match. Empty means match all taint
                            effects. When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                          type: string
                        key:
                          description: >-
                            Key is the taint key that the toleration applies to. Empty means match all
                            taint keys. If the key is empty, operator must be Exists; this combination means to
                            match all values and all keys.
                          type: string
                        operator:
                          description: >-
                            Operator represents a key's relationship to the value. Valid operators are
                            Exists and Equal. Defaults to Equal. Exists is equivalent to wildcard for value, so
                            that a pod can tolerate all taints of a particular category.
                          type: string
                        tolerationSeconds:
                          description: >-
                            TolerationSeconds represents the period of time the toleration (which must be
                            of effect NoExecute, otherwise this field is ignored) tolerates the taint. By
                            default, it is not set, which means tolerate the taint forever (do not evict). Zero
                            and negative values will be treated as 0 (evict immediately) by the system.
                          type: integer
                        value:
                          description: >-
                            Value is the taint value the toleration matches to. If the operator is Exists,
                            the value should be empty, otherwise just a regular string.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
              points:
                description: The challenge's points, for display.
                type: integer
              pow:
                description: The proof of work that a scoring backend should ask of a player before a launch.
                properties:
                  algorithm:
                    description: The hash function. Only sha256, the default, is known.
                    type: string
                  difficulty:
                    description: How many leading zero bits the hash needs, from 0 to 256. The default is 20.
                    type: integer
                  enabled:
                    description: Whether a solution is required.
                    type: boolean
                  ttl:
                    description: "How long a puzzle stays good, as a duration. Absent or 0s: 5m."
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              services:
                description: >-
                  More containers, each in a pod of its own. An instance's pods reach one another
                  by name on every port, and may use the cluster's DNS. They start, restart and
                  end as one.
                items:
                  description: One more container, such as a database or an admin bot.
                  properties:
                    aliases:
                      description: Further names by which the instance's containers reach this one.
                      items:
                        type: string
                      type: array
                    args:
                      description: Replaces the image's arguments.
                      items:
                        type: string
                      type: array
                    command:
                      description: Replaces the image's entrypoint.
                      items:
                        type: string
                      type: array
                    env:
                      description: Environment variables, as in a Pod.
                      items:
                        description: EnvVar represents an environment variable present in a Container.
                        properties:
                          name:
                            description: >-
                              Name of the environment variable. May consist of any printable ASCII characters
                              except '='.
                            type: string
                          value:
                            description: "Variable references $(VAR_NAME) are expanded using the previously defined environment variables in the container and any service environment variables. If a variable cannot be resolved, the reference in the input string will be unchanged. Double $$ are reduced to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e. \"$$(VAR_NAME)\" will produce the string literal \"$(VAR_NAME)\". Escaped references will never be expanded, regardless of whether the variable exists or not. Defaults to \"\"."
                            type: string
                          valueFrom:
                            description: >-
                              Source for the environment variable's value. Cannot be used if value is not
                              empty.
                            properties:
                              configMapKeyRef:
                                description: Selects a key of a ConfigMap.
                                properties:
                                  key:
                                    description: The key to select.
                                    type: string
                                  name:
                                    description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                    type: string
                                  optional:
                                    description: Specify whether the ConfigMap or its key must be defined
                                    type: boolean
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              fieldRef:
                                description: "Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`, spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs."
                                properties:
                                  apiVersion:
                                    description: Version of the schema the FieldPath is written in terms of, defaults to "v1".
                                    type: string
                                  fieldPath:
                                    description: Path of the field to select in the specified API version.
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              fileKeyRef:
                                description: >-
                                  FileKeyRef selects a key of the env file. Requires the EnvFiles feature gate to
                                  be enabled.
                                properties:
                                  key:
                                    description: >-
                                      The key within the env file. An invalid key will prevent the pod from starting.
                                      The keys defined within a source may consist of any printable ASCII characters
                                      except '='. During Alpha stage of the EnvFiles feature gate, the key size is
                                      limited to 128 characters.
                                    type: string
                                  optional:
                                    description: >-
                                      Specify whether the file or its key must be defined. If the file or key does
                                      not exist, then the env var is not published. If optional is set to true and the
                                      specified key does not exist, the environment variable will not be set in the Pod's
                                      containers. If optional is set to false and the specified key does not exist, an
                                      error will be returned during Pod creation.
                                    type: boolean
                                  path:
                                    description: >-
                                      The path within the volume from which to select the file. Must be relative and
                                      may not contain the '..' path or start with '..'.
                                    type: string
                                  volumeName:
                                    description: The name of the volume mount containing the env file.
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              resourceFieldRef:
                                description: "Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported."
                                properties:
                                  containerName:
                                    description: "Container name: required for volumes, optional for env vars"
                                    type: string
                                  divisor:
                                    description: Specifies the output format of the exposed resources, defaults to "1"
                                    x-kubernetes-preserve-unknown-fields: true
                                  resource:
                                    description: "Required: resource to select"
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              secretKeyRef:
                                description: Selects a key of a secret in the pod's namespace
                                properties:
                                  key:
                                    description: The key of the secret to select from. Must be a valid secret key.
                                    type: string
                                  name:
                                    description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                    type: string
                                  optional:
                                    description: Specify whether the Secret or its key must be defined
                                    type: boolean
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    files:
                      description: Read-only files and folders from ConfigMaps.
                      items:
                        description: One file or one folder, from a ConfigMap in the template's namespace.
                        properties:
                          configMap:
                            description: The ConfigMap's name. Required. The template is not ready while it is missing.
                            type: string
                          items:
                            description: Only these keys in the folder, each at a path of its own.
                            items:
                              description: One file in a folder.
                              properties:
                                key:
                                  description: The key that holds it. Required.
                                  type: string
                                mode:
                                  description: Its mode, in place of the folder's.
                                  type: string
                                path:
                                  description: Its path in the folder, such as bin/start. Required.
                                  type: string
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                          key:
                            description: The key that holds a single file. Without it, each key is a file in a folder.
                            type: string
                          mode:
                            description: >-
                              The mode of each file, as quoted octal digits. The default is "0644". Root owns
                              them.
                            type: string
                          mountPath:
                            description: The absolute path of the file or the folder. Required.
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    image:
                      description: >-
                        The image. Required. Unless security says otherwise, it must name a numeric
                        user other than root, and can write only to /tmp and its volumes.
                      type: string
                    imagePullPolicy:
                      description: >-
                        Always, IfNotPresent or Never, as in a Pod. With Always, each new pod gets what
                        the tag stands for by then.
                      type: string
                    liveness:
                      description: >-
                        Restarts the container once this has passed, and then failed three times in a
                        row.
                      properties:
                        command:
                          description: >-
                            What an exec probe runs in the container, with no shell. It passes if that
                            exits with 0.
                          items:
                            type: string
                          type: array
                        path:
                          description: The path of an http probe. The default is /.
                          type: string
                        periodSeconds:
                          description: >-
                            The seconds between two probes, and the most that one may take. The default is
                            2 for readiness and 10 for liveness.
                          type: integer
                        port:
                          description: >-
                            The port to probe. The default is the first exposed TCP port, else the first
                            TCP port.
                          type: integer
                        type:
                          description: >-
                            tcp, http, exec or none. The default is exec with a command, http with a path,
                            else tcp.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    name:
                      description: >-
                        Its name, by which the other containers reach it, and for `logs -c`. Required.
                        The first container is called challenge.
                      type: string
                    ports:
                      description: The ports that the container listens on.
                      items:
                        description: A port of the container.
                        properties:
                          containerPort:
                            description: The port's number. Required.
                            type: integer
                          expose:
                            description: Whether the port is open and part of the instance's Service.
                            type: boolean
                          name:
                            description: "The port's name: up to 15 lower-case letters, digits and hyphens. Players see it."
                            type: string
                          protocol:
                            description: TCP (the default) or UDP. A UDP port is reached via cluster or nodePort.
                            type: string
                          via:
                            description: "How an exposed port is reached. cluster (the default): from inside the cluster. nodePort: on a port of the nodes. http: by HTTPS on a hostname of its own. tls: as TCP behind TLS, on a hostname of its own."
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    readiness:
                      description: >-
                        How to tell that the container is ready. The default is tcp on the first
                        exposed TCP port, and no probe for a container that runs to completion.
                      properties:
                        command:
                          description: >-
                            What an exec probe runs in the container, with no shell. It passes if that
                            exits with 0.
                          items:
                            type: string
                          type: array
                        path:
                          description: The path of an http probe. The default is /.
                          type: string
                        periodSeconds:
                          description: >-
                            The seconds between two probes, and the most that one may take. The default is
                            2 for readiness and 10 for liveness.
                          type: integer
                        port:
                          description: >-
                            The port to probe. The default is the first exposed TCP port, else the first
                            TCP port.
                          type: integer
                        type:
                          description: >-
                            tcp, http, exec or none. The default is exec with a command, http with a path,
                            else tcp.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    resources:
                      description: >-
                        Compute resources, as in a Pod. Unless it is limited here, a container may use
                        1 CPU, 512Mi of memory and 1Gi of disk, or what it requests if that is more.
                      properties:
                        limits:
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                          description: "The most that the container may use, such as memory: 256Mi."
                          type: object
                        requests:
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                          description: "What the container is guaranteed, such as cpu: 100m."
                          type: object
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    restartPolicy:
                      description: >-
                        Always (the default) keeps the container running, in a Deployment. OnFailure
                        and Never run it to completion, in one Pod. Only spec.container may set it.
                      type: string
                    security:
                      description: What it may do beyond the default.
                      properties:
                        allowPrivilegeEscalation:
                          description: Whether setuid programs gain their owner's rights.
                          type: boolean
                        capabilities:
                          description: >-
                            Linux capabilities to add, such as SYS_PTRACE. The restricted profile has none,
                            even for root.
                          items:
                            type: string
                          type: array
                        profile:
                          description: "restricted (the default): a numeric user other than root, on a read-only root. docker: as under docker run. jail: that, with SYS_ADMIN and no seccomp or AppArmor profile. privileged: everything. The last two need a namespace that is labelled as privileged."
                          type: string
                        runAsGroup:
                          description: The numeric group to run as, in place of the image's. It needs runAsUser.
                          type: integer
                        runAsUser:
                          description: The numeric user to run as, in place of the image's. 0 is root.
                          type: integer
                        writableRoot:
                          description: Whether the container may write to its root file system.
                          type: boolean
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    unhealthyThreshold:
                      description: >-
                        How many readiness probes in a row must fail before the instance is Unhealthy.
                        The default is 3.
                      type: integer
                    volumeMounts:
                      description: Where it sees the template's volumes.
                      items:
                        description: Where a container sees one of the template's volumes.
                        properties:
                          mountPath:
                            description: An absolute path. Required.
                            type: string
                          name:
                            description: The volume's name. Required.
                            type: string
                          readOnly:
                            description: Whether this container may only read it.
                            type: boolean
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    workingDir:
                      description: Replaces the image's working directory.
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              sidecars:
                description: >-
                  More containers in the same pod. They start first, in this order, and the
                  instance is Running once all are ready.
                items:
                  description: One more container, such as a database or an admin bot.
                  properties:
                    aliases:
                      description: Further names by which the instance's containers reach this one.
                      items:
                        type: string
                      type: array
                    args:
                      description: Replaces the image's arguments.
                      items:
                        type: string
                      type: array
                    command:
                      description: Replaces the image's entrypoint.
                      items:
                        type: string
                      type: array
                    env:
                      description: Environment variables, as in a Pod.
                      items:
                        description: EnvVar represents an environment variable present in a Container.
                        properties:
                          name:
                            description: >-
                              Name of the environment variable. May consist of any printable ASCII characters
                              except '='.
                            type: string
                          value:
                            description: "Variable references $(VAR_NAME) are expanded using the previously defined environment variables in the container and any service environment variables. If a variable cannot be resolved, the reference in the input string will be unchanged. Double $$ are reduced to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e. \"$$(VAR_NAME)\" will produce the string literal \"$(VAR_NAME)\". Escaped references will never be expanded, regardless of whether the variable exists or not. Defaults to \"\"."
                            type: string
                          valueFrom:
                            description: >-
                              Source for the environment variable's value. Cannot be used if value is not
                              empty.
                            properties:
                              configMapKeyRef:
                                description: Selects a key of a ConfigMap.
                                properties:
                                  key:
                                    description: The key to select.
                                    type: string
                                  name:
                                    description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                    type: string
                                  optional:
                                    description: Specify whether the ConfigMap or its key must be defined
                                    type: boolean
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              fieldRef:
                                description: "Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`, spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs."
                                properties:
                                  apiVersion:
                                    description: Version of the schema the FieldPath is written in terms of, defaults to "v1".
                                    type: string
                                  fieldPath:
                                    description: Path of the field to select in the specified API version.
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              fileKeyRef:
                                description: >-
                                  FileKeyRef selects a key of the env file. Requires the EnvFiles feature gate to
                                  be enabled.
                                properties:
                                  key:
                                    description: >-
                                      The key within the env file. An invalid key will prevent the pod from starting.
                                      The keys defined within a source may consist of any printable ASCII characters
                                      except '='. During Alpha stage of the EnvFiles feature gate, the key size is
                                      limited to 128 characters.
                                    type: string
                                  optional:
                                    description: >-
                                      Specify whether the file or its key must be defined. If the file or key does
                                      not exist, then the env var is not published. If optional is set to true and the
                                      specified key does not exist, the environment variable will not be set in the Pod's
                                      containers. If optional is set to false and the specified key does not exist, an
                                      error will be returned during Pod creation.
                                    type: boolean
                                  path:
                                    description: >-
                                      The path within the volume from which to select the file. Must be relative and
                                      may not contain the '..' path or start with '..'.
                                    type: string
                                  volumeName:
                                    description: The name of the volume mount containing the env file.
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              resourceFieldRef:
                                description: "Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported."
                                properties:
                                  containerName:
                                    description: "Container name: required for volumes, optional for env vars"
                                    type: string
                                  divisor:
                                    description: Specifies the output format of the exposed resources, defaults to "1"
                                    x-kubernetes-preserve-unknown-fields: true
                                  resource:
                                    description: "Required: resource to select"
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              secretKeyRef:
                                description: Selects a key of a secret in the pod's namespace
                                properties:
                                  key:
                                    description: The key of the secret to select from. Must be a valid secret key.
                                    type: string
                                  name:
                                    description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                    type: string
                                  optional:
                                    description: Specify whether the Secret or its key must be defined
                                    type: boolean
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    files:
                      description: Read-only files and folders from ConfigMaps.
                      items:
                        description: One file or one folder, from a ConfigMap in the template's namespace.
                        properties:
                          configMap:
                            description: The ConfigMap's name. Required. The template is not ready while it is missing.
                            type: string
                          items:
                            description: Only these keys in the folder, each at a path of its own.
                            items:
                              description: One file in a folder.
                              properties:
                                key:
                                  description: The key that holds it. Required.
                                  type: string
                                mode:
                                  description: Its mode, in place of the folder's.
                                  type: string
                                path:
                                  description: Its path in the folder, such as bin/start. Required.
                                  type: string
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                          key:
                            description: The key that holds a single file. Without it, each key is a file in a folder.
                            type: string
                          mode:
                            description: >-
                              The mode of each file, as quoted octal digits. The default is "0644". Root owns
                              them.
                            type: string
                          mountPath:
                            description: The absolute path of the file or the folder. Required.
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    image:
                      description: >-
                        The image. Required. Unless security says otherwise, it must name a numeric
                        user other than root, and can write only to /tmp and its volumes.
                      type: string
                    imagePullPolicy:
                      description: >-
                        Always, IfNotPresent or Never, as in a Pod. With Always, each new pod gets what
                        the tag stands for by then.
                      type: string
                    liveness:
                      description: >-
                        Restarts the container once this has passed, and then failed three times in a
                        row.
                      properties:
                        command:
                          description: >-
                            What an exec probe runs in the container, with no shell. It passes if that
                            exits with 0.
                          items:
                            type: string
                          type: array
                        path:
                          description: The path of an http probe. The default is /.
                          type: string
                        periodSeconds:
                          description: >-
                            The seconds between two probes, and the most that one may take. The default is
                            2 for readiness and 10 for liveness.
                          type: integer
                        port:
                          description: >-
                            The port to probe. The default is the first exposed TCP port, else the first
                            TCP port.
                          type: integer
                        type:
                          description: >-
                            tcp, http, exec or none. The default is exec with a command, http with a path,
                            else tcp.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    name:
                      description: >-
                        Its name, by which the other containers reach it, and for `logs -c`. Required.
                        The first container is called challenge.
                      type: string
                    ports:
                      description: The ports that the container listens on.
                      items:
                        description: A port of the container.
                        properties:
                          containerPort:
                            description: The port's number. Required.
                            type: integer
                          expose:
                            description: Whether the port is open and part of the instance's Service.
                            type: boolean
                          name:
                            description: "The port's name: up to 15 lower-case letters, digits and hyphens. Players see it."
                            type: string
                          protocol:
                            description: TCP (the default) or UDP. A UDP port is reached via cluster or nodePort.
                            type: string
                          via:
                            description: "How an exposed port is reached. cluster (the default): from inside the cluster. nodePort: on a port of the nodes. http: by HTTPS on a hostname of its own. tls: as TCP behind TLS, on a hostname of its own."
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    readiness:
                      description: >-
                        How to tell that the container is ready. The default is tcp on the first
                        exposed TCP port, and no probe for a container that runs to completion.
                      properties:
                        command:
                          description: >-
                            What an exec probe runs in the container, with no shell. It passes if that
                            exits with 0.
                          items:
                            type: string
                          type: array
                        path:
                          description: The path of an http probe. The default is /.
                          type: string
                        periodSeconds:
                          description: >-
                            The seconds between two probes, and the most that one may take. The default is
                            2 for readiness and 10 for liveness.
                          type: integer
                        port:
                          description: >-
                            The port to probe. The default is the first exposed TCP port, else the first
                            TCP port.
                          type: integer
                        type:
                          description: >-
                            tcp, http, exec or none. The default is exec with a command, http with a path,
                            else tcp.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    resources:
                      description: >-
                        Compute resources, as in a Pod. Unless it is limited here, a container may use
                        1 CPU, 512Mi of memory and 1Gi of disk, or what it requests if that is more.
                      properties:
                        limits:
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                          description: "The most that the container may use, such as memory: 256Mi."
                          type: object
                        requests:
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                          description: "What the container is guaranteed, such as cpu: 100m."
                          type: object
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    restartPolicy:
                      description: >-
                        Always (the default) keeps the container running, in a Deployment. OnFailure
                        and Never run it to completion, in one Pod. Only spec.container may set it.
                      type: string
                    security:
                      description: What it may do beyond the default.
                      properties:
                        allowPrivilegeEscalation:
                          description: Whether setuid programs gain their owner's rights.
                          type: boolean
                        capabilities:
                          description: >-
                            Linux capabilities to add, such as SYS_PTRACE. The restricted profile has none,
                            even for root.
                          items:
                            type: string
                          type: array
                        profile:
                          description: "restricted (the default): a numeric user other than root, on a read-only root. docker: as under docker run. jail: that, with SYS_ADMIN and no seccomp or AppArmor profile. privileged: everything. The last two need a namespace that is labelled as privileged."
                          type: string
                        runAsGroup:
                          description: The numeric group to run as, in place of the image's. It needs runAsUser.
                          type: integer
                        runAsUser:
                          description: The numeric user to run as, in place of the image's. 0 is root.
                          type: integer
                        writableRoot:
                          description: Whether the container may write to its root file system.
                          type: boolean
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    unhealthyThreshold:
                      description: >-
                        How many readiness probes in a row must fail before the instance is Unhealthy.
                        The default is 3.
                      type: integer
                    volumeMounts:
                      description: Where it sees the template's volumes.
                      items:
                        description: Where a container sees one of the template's volumes.
                        properties:
                          mountPath:
                            description: An absolute path. Required.
                            type: string
                          name:
                            description: The volume's name. Required.
                            type: string
                          readOnly:
                            description: Whether this container may only read it.
                            type: boolean
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    workingDir:
                      description: Replaces the image's working directory.
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              startupTimeout:
                description: >-
                  How long the pod may take to become ready before the instance fails, as a
                  duration. 0s means no limit, and the default is 10m.
                type: string
              ttl:
                description: "How long an instance lives, counted from its start: a duration such as 90m or 1h30m. 0s means no TTL, and the default is 30m. A longer one also reaches instances that have started, as far as policies allow, and a shorter one does not."
                type: string
              volumes:
                description: Empty folders that the containers of one pod can share.
                items:
                  description: >-
                    An empty folder that the containers of one pod can share. It lasts as long as
                    the pod.
                  properties:
                    name:
                      description: What mounts call it. Required.
                      type: string
                    sizeLimit:
                      description: The most that it may hold, such as 64Mi. A pod that stores more is replaced.
                      x-kubernetes-preserve-unknown-fields: true
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            default:
              observedGeneration: -1
            description: What the controller last saw and decided.
            properties:
              conditions:
                description: "Ready: instances can be launched from the template. Stalled: it is invalid, or breaks a policy."
                items:
                  description: One aspect of an object's state, in the form that `kubectl wait` understands.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that the condition describes.
                      type: integer
                    reason:
                      description: Why, as one CamelCase word.
                      type: string
                    status:
                      description: True or False.
                      type: string
                    type:
                      description: What the condition is about, such as Ready.
                      type: string
                  type: object
                type: array
              instanceCount:
                description: How many of its instances have left Pending and have not ended.
                type: integer
              message:
                description: Why the template is not ready.
                type: string
              observedGeneration:
                description: The generation of the spec that this status describes.
                type: integer
              outdatedCount:
                description: >-
                  How many of those run pods that are older than the template, its files or its
                  flag.
                type: integer
              ready:
                description: Whether instances can be launched from the template.
                type: boolean
            type: object
        type: object
        x-kubernetes-preserve-unknown-fields: true
    served: true
    storage: true
    subresources:
      status: {}
