#!/bin/dash
# A node's first process. The kernel's command line gives NODE and PEER: 1 and 2, or 2 and 1.
set -e
export PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/busybox

/bin/busybox mkdir -p /busybox /proc /sys /dev /run /tmp /var/log /var/lib/cni
/bin/busybox mount -t proc proc /proc
[ -e /busybox/sh ] || /bin/busybox --install -s /busybox
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mount -t cgroup2 cgroup /sys/fs/cgroup
mount -t tmpfs run /run
# A power cut leaves empty files there, which would wedge pods.
mount -t tmpfs cni /var/lib/cni
mount --make-rshared /
ln -sfn /run /var/run
ln -sf iptables-legacy /usr/sbin/iptables
ln -sf iptables-legacy-save /usr/sbin/iptables-save
ln -sf iptables-legacy-restore /usr/sbin/iptables-restore
echo 'root:x:0:0::/:/bin/dash' >/etc/passwd
echo '127.0.0.1 localhost' >/etc/hosts
printf '%032d\n' "$NODE" >/etc/machine-id
: >/etc/resolv.conf
hostname "node-$NODE"

modprobe -a virtio_net virtio_rng overlay br_netfilter veth nf_conntrack
ip link set lo up
ip link set eth0 up
ip address add "10.0.0.1$NODE/24" dev eth0
ip route add default via 10.0.0.1
ip route add "10.244.$PEER.0/24" via "10.0.0.1$PEER"
echo 1 >/proc/sys/net/ipv4/ip_forward
# As on an overlay network, pods reach the API server even where it has no route back to them.
iptables -t nat -A POSTROUTING -s 10.244.0.0/16 ! -d 10.244.0.0/16 -j MASQUERADE

# As under systemd, the node's programs share one cgroup. The kubelet gives all pods a weight of 39 for each
# core, so at the default of 100 they would get 28% of this one, which is busy whenever a pod starts or
# stops. With 20 they get two thirds, as on a node with five cores.
echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/system
echo 20 >/sys/fs/cgroup/system/cpu.weight
echo $$ >/sys/fs/cgroup/system/cgroup.procs

keep_running() { while :; do "$@" || sleep 1; done; }
keep_running containerd --config /node/containerd.toml &
until [ -S /run/containerd/containerd.sock ]; do sleep 1; done
if [ ! -e /imported ]; then
  for archive in /node/*.tar; do ctr --namespace k8s.io images import "$archive"; done
  images=$(ctr --namespace k8s.io images list --quiet)
  # A second tag, for a rollout.
  ctr --namespace k8s.io images tag "$(echo "$images" | grep /doorward:)" docker.io/library/doorward:next
  touch /imported
  sync
fi
keep_running kube-proxy --kubeconfig /node/kube-proxy.kubeconfig --proxy-mode iptables \
  --cluster-cidr 10.244.0.0/16 --conntrack-max-per-core 0 &
keep_running kubelet --kubeconfig /node/kubelet.kubeconfig --config /node/kubelet.yaml \
  --node-ip "10.0.0.1$NODE" &
while sleep 5; do
  # The kubelet deletes a pod's log with the pod, so Doorward's are copied to the console.
  for log in /var/log/containers/*_doorward_*.log; do
    name=${log##*/}
    if [ -e "$log" ] && [ ! -e "/run/$name" ]; then
      : >"/run/$name"
      tail -n +1 -f <"$log" | while read -r line; do printf '%s %s\n' "${name%%_*}" "$line"; done &
    fi
  done
  # A real node has long since flushed what it wrote at its first start. Left empty by a power cut, the
  # kubelet's serving certificate would keep it from ever starting again.
  sync
done
