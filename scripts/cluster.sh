#!/usr/bin/env bash
# One Kubernetes node (RBAC, Pod Security, DNS, Services, local volumes) in private Linux namespaces
# with no route out. Its logs are in $CLUSTER_HOME/state/log.
#
#   check              fails, saying why, on a machine where the node cannot start
#   up                 starts an empty cluster, discarding the last one's state
#   down               ends the cluster, and whatever exec started
#   exec CMD...        runs CMD inside, as the cluster's admin. Nothing else reaches the cluster.
#   image NAME BINARY  loads an image of BINARY and its libraries. A tag of `latest` would be pulled.
#   volumes N          makes N PersistentVolumes. Each serves one claim, once.
set -euo pipefail

self=$(realpath "$0")
CLUSTER_HOME=$(realpath -m "${CLUSTER_HOME:-$HOME/.cache/weir-cluster}")
state=$CLUSTER_HOME/state
debs=$CLUSTER_HOME/debs
ip=10.244.0.1
export CLUSTER_HOME KUBECONFIG=$state/kubeconfig KUBECACHEDIR=$state/kubecache
export PATH=$CLUSTER_HOME/conda/bin:$debs/usr/bin:$PATH:/usr/sbin

die() { echo "cluster.sh: $*" >&2; exit 1; }
usage() { die "usage: check | up | down | exec CMD... | image NAME BINARY | volumes N"; }

# The start time tells our process from a later one that was given the same id.
identity() { cut -d' ' -f1,22 "/proc/$1/stat"; }
running() {
  local since
  { read -r pid since <"$state/pid" && [[ $(identity "$pid") == "$pid $since" ]]; } 2>/dev/null
}

await() {
  local deadline=$((SECONDS + 60))
  until "$@" &>/dev/null; do
    ((SECONDS < deadline)) || die "gave up waiting for: $*"
    sleep 0.1
  done
}

cmd_check() {
  ((EUID == 0)) || die "the node needs root"
  [[ -e /sys/fs/cgroup/memory/tasks ]] || die "the node needs cgroup v1 or hybrid, and this machine has pure v2"
  unshare --net --mount --pid --cgroup --fork true || die "the node needs to make namespaces, which is refused here"
  [[ ! $CLUSTER_HOME/ =~ ^/(run|var/lib|var/log)/ ]] || die "the node hides ${BASH_REMATCH[0]}: move CLUSTER_HOME"
  command -v kubelet micromamba >/dev/null || die "installing the node's programs needs micromamba on PATH"
}

cmd_up() {
  cmd_check
  [[ -x $CLUSTER_HOME/conda/bin/kubelet ]] || die "run scripts/install.sh cluster first"
  ! running || die "already up"
  cmd_down
  rm -rf "$state" && mkdir -m 700 "$state" && cd "$state"
  mkdir lib log cni
  trap 'tail log/node.log >&2; cmd_down; die "up failed, logs are in $state/log"' EXIT
  configure
  make_cgroups
  (
    join_cgroups
    exec env -i PATH="$PATH" CLUSTER_HOME="$CLUSTER_HOME" \
      setsid unshare --net --mount --pid --cgroup --fork "$self" _node
  ) </dev/null &>log/node.log &
  until [[ -e ready ]]; do kill -0 $! 2>/dev/null; sleep 0.1; done
  trap - EXIT
}

cmd_down() {
  # The kernel ends a pid namespace with its first process; the mounts and the network follow.
  if running; then kill -KILL "$pid"; fi
  [[ -e $state/cgroups ]] || return 0
  while read -r dir; do
    [[ ! -d $dir ]] || await find "$dir" -depth -type d -delete
  done <"$state/cgroups"
  rm -f "$state/cgroups" "$state/pid"
}

cmd_exec() {
  running || die "the cluster is not up"
  join_cgroups
  # nsenter forks and passes on no signal, so tie the command's life to nsenter's.
  exec nsenter -t "$pid" --net --mount --pid --cgroup setpriv --pdeathsig TERM env -C "$PWD" "$@"
}

# Runs inside the node, which keeps buildah's storage off the host.
load_image() {
  local name=$1 binary=$2 dir path
  [[ -f $binary && -x $binary ]] || die "not an executable file: $binary"
  dir=$(mktemp -d -p /var/lib)
  umask 022
  install -D "$binary" "$dir/fs/bin/${binary##*/}"
  # The image has no ld.so.cache, so libraries go where the loader looks by default.
  while read -r file arrow path _; do
    if [[ $arrow == "=>" ]]; then install -D "$path" "$dir/fs/lib/${file##*/}"; fi
    if [[ $file == /* ]]; then install -D "$file" "$dir/fs$file"; fi
  done < <(ldd "$binary" 2>/dev/null)
  cat >"$dir/Containerfile" <<END
FROM scratch
COPY fs /
USER 65532
ENTRYPOINT ["/bin/${binary##*/}"${3:+, \"$3\"}]
END
  # Without --cni-config-dir, buildah leaves a lock file in the host's /etc.
  buildah --storage-driver vfs build -q --isolation chroot --pull-never --cni-config-dir "$dir" \
    -t "docker-archive:$dir/image.tar:$name" "$dir" >/dev/null
  ctr -n k8s.io images import "$dir/image.tar"
  rm -r "$dir"
}

# The directories belong to root, as a new cloud disk does, so a missing fsGroup shows.
make_volumes() {
  local dir i
  for ((i = 0; i < $1; i++)); do
    dir=$(mktemp -d /var/lib/volume.XXXXXX) && chmod 755 "$dir"
    kubectl create -f - <<END
apiVersion: v1
kind: PersistentVolume
metadata: {generateName: local-}
spec:
  storageClassName: local
  capacity: {storage: 100Gi}
  accessModes: [ReadWriteOnce]
  local: {path: $dir}
  nodeAffinity:
    required:
      nodeSelectorTerms: [matchExpressions: [{key: kubernetes.io/hostname, operator: Exists}]]
END
  done
}

# A cgroup namespace only changes the view. A child of the caller's cgroup in each hierarchy
# keeps the caller's limits in force and gives down one tree to remove.
make_cgroups() {
  local controllers path dir
  while IFS=: read -r _ controllers path; do
    controllers=${controllers#name=}
    dir=/sys/fs/cgroup/${controllers:-unified}
    [[ -d $dir ]] || continue
    dir=$dir${path%/}/weir-cluster-$$
    mkdir "$dir"
    echo "$dir" >>cgroups
    # A new cpuset has no CPUs or memory, and takes no process until it does.
    if [[ -e $dir/cpuset.cpus ]]; then cp "$dir"/../cpuset.{cpus,mems} "$dir"; fi
  done </proc/self/cgroup
}

join_cgroups() {
  local dir
  while read -r dir; do echo "$BASHPID" >"$dir/cgroup.procs"; done <"$state/cgroups"
}

configure() {
  # rustls refuses a CA certificate from a server, hence two. The second serves every role.
  local req=(openssl req -x509 -days 365 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256)
  "${req[@]}" -keyout ca.key -out ca.crt -subj /CN=weir-cluster 2>log/node.log
  "${req[@]}" -keyout admin.key -out admin.crt -subj /O=system:masters/CN=admin \
    -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE 2>log/node.log \
    -addext "subjectAltName=IP:127.0.0.1,IP:$ip,IP:10.96.0.1$(printf ,DNS:%s kubernetes{,.default{,.svc{,.cluster.local}}})"
  (umask 077 && cat >kubeconfig) <<END
apiVersion: v1
kind: Config
current-context: weir
contexts: [{name: weir, context: {cluster: weir, user: admin}}]
clusters: [{name: weir, cluster: {server: "https://127.0.0.1:6443", certificate-authority: "$state/ca.crt"}}]
users: [{name: admin, user: {client-certificate: "$state/admin.crt", client-key: "$state/admin.key"}}]
END
  cat >containerd.toml <<END
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"] # would create a directory on the host
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "pause:local"
restrict_oom_score_adj = true # lowering the score takes CAP_SYS_RESOURCE, which root may lack
cni = { bin_dir = "/usr/lib/cni", conf_dir = "$state/cni" }
END
  cat >cni/pods.conf <<END
{"cniVersion": "1.0.0", "name": "pods", "type": "bridge", "bridge": "cni0",
 "isDefaultGateway": true, "hairpinMode": true,
 "ipam": {"type": "host-local", "subnet": "10.244.0.0/24"}}
END
  cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {x509: {clientCAFile: ca.crt}}
clusterDNS: [$ip]
clusterDomain: cluster.local
resolvConf: ""
failCgroupV1: false
failSwapOn: false
volumePluginDir: /run/volume-plugins # the default is on the host
imageGCHighThresholdPercent: 100 # a collected image could not be pulled again
evictionHard: {memory.available: 100Mi} # replaces the defaults, which evict on a fullish disk
END
  cat >Corefile <<END
cluster.local {
  bind $ip
  kubernetes {
    kubeconfig kubeconfig weir
  }
}
END
}

start() { "$@" &>"log/$1.log" & }

# Process 1 of the namespaces.
node() {
  (($$ == 1)) || usage
  local pid target type options setting
  read -r pid _ </proc/self/stat # still the host's /proc, so this is the id that down needs
  identity "$pid" >"$state/pid"
  mount -n -t proc proc /proc
  mount -n -t tmpfs tmpfs /run
  mount --bind lib /var/lib
  mount --bind log /var/log
  # Mounted afresh, each hierarchy has our own cgroup as its root.
  findmnt -rn -t cgroup,cgroup2 -o TARGET,FSTYPE,FS-OPTIONS | while read -r target type options; do
    umount "$target"
    mount -t "$type" -o "$options" cgroup "$target"
  done
  # kubelet insists on setting these, and they are machine-wide: let it write to stand-ins.
  for setting in vm/{overcommit_memory,panic_on_oom} kernel/{panic,panic_on_oops,keys/root_max{keys,bytes}}; do
    echo 0 >"/run/${setting##*/}"
    mount --bind "/run/${setting##*/}" "/proc/sys/$setting"
  done
  mount --make-rshared /

  # Without a fixed address, a bridge changes its MAC as pods come and go.
  ip link add cni0 address 02:00:0a:f4:00:01 type bridge
  ip address add $ip/24 dev cni0
  ip link set cni0 up
  ip link set lo up
  ip route add 10.96.0.0/16 dev cni0 # with no default route, exec could not reach a ClusterIP

  start etcd --data-dir /var/lib/etcd
  start containerd --config containerd.toml
  start kube-apiserver --etcd-servers=http://127.0.0.1:2379 --advertise-address=$ip \
    --service-cluster-ip-range=10.96.0.0/16 --authorization-mode=RBAC --client-ca-file=ca.crt \
    --tls-cert-file=admin.crt --tls-private-key-file=admin.key \
    --kubelet-client-certificate=admin.crt --kubelet-client-key=admin.key \
    --kubelet-preferred-address-types=InternalIP \
    --service-account-key-file=admin.crt --service-account-signing-key-file=admin.key \
    --service-account-issuer=https://kubernetes.default.svc
  await ctr version
  load_image pause:local /usr/bin/catatonit -P
  await kubectl get --raw /readyz
  # etcd 3.4 cannot stream lists; left on, WatchListClient logs an error for every informer.
  start kube-controller-manager --kubeconfig=kubeconfig --leader-elect=false --secure-port=0 \
    --root-ca-file=ca.crt --service-account-private-key-file=admin.key \
    --flex-volume-plugin-dir=/run/volume-plugins --feature-gates=WatchListClient=false
  start kube-scheduler --kubeconfig=kubeconfig --leader-elect=false --secure-port=0
  start kubelet --kubeconfig=kubeconfig --config=kubelet.yaml --hostname-override=node --node-ip=$ip
  start coredns -conf Corefile
  await kubectl get node node
  # The size of the connection table is machine-wide too; 0 leaves it alone.
  start kube-proxy --kubeconfig=kubeconfig --hostname-override=node --proxy-mode=iptables \
    --cluster-cidr=10.244.0.0/24 --conntrack-max-per-core=0
  kubectl create -f - <<END
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: local, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
provisioner: kubernetes.io/no-provisioner
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
END
  await kubectl wait node/node --for=condition=Ready
  await kubectl get serviceaccount/default configmap/kube-root-ca.crt
  await kubectl get --raw /readyz --server=https://10.96.0.1 --request-timeout=1s
  touch ready
  wait
}

case ${1:-}:$# in
  check:1 | up:1 | down:1) "cmd_$1" ;;
  exec:1) usage ;;
  exec:*) cmd_exec "${@:2}" ;;
  image:3) cmd_exec "$self" _image "$2" "$3" ;;
  volumes:2) [[ $2 =~ ^[1-9][0-9]*$ ]] || usage; cmd_exec "$self" _volumes "$2" ;;
  _image:3) load_image "$2" "$3" ;;
  _volumes:2) make_volumes "$2" ;;
  _node:1) node ;;
  *) usage ;;
esac
