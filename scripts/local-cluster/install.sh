# shellcheck shell=bash
# Fetches the programs. Sourced by main.sh.

cmd_install() {
  local program missing=0
  for program in ip iptables jq openssl curl; do
    command -v "$program" >/dev/null || missing=1
  done
  [[ -e $TOOLS/complete && $missing == 0 ]] && return

  mkdir -p "$CACHE"
  exec 8>"$CACHE/lock"
  flock 8
  say "installing Kubernetes $K8S_VERSION into $TOOLS"
  apt-get update -qq
  if ((missing)); then
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
      iproute2 iptables jq openssl curl >/dev/null
  fi
  [[ -e $TOOLS/complete ]] || fetch_programs
  exec 8>&-
}

fetch_programs() {
  command -v micromamba >/dev/null || die "micromamba is required"
  rm -rf "$TOOLS"
  mkdir -p "$TOOLS"/{bin,debs}
  MAMBA_ROOT_PREFIX=$CACHE/mamba micromamba create -q -y -p "$TOOLS/conda" \
    --override-channels -c conda-forge \
    kubernetes-{server,node,client}="$K8S_VERSION" kubernetes-helm="$HELM_VERSION" \
    coredns runc cni-plugins

  # Unpacked rather than installed, so that no system service is registered.
  (
    cd "$TOOLS/debs"
    apt-get download -qq containerd etcd-server catatonit busybox-static 2>download.log ||
      die "$(cat download.log)"
    for deb in *.deb; do dpkg -x "$deb" root; done
  )

  ln -s "$TOOLS"/conda/bin/{kube-{apiserver,controller-manager,scheduler,proxy},kubelet,kubectl,helm,coredns,runc} \
    "$TOOLS"/debs/root/usr/bin/{containerd,containerd-shim-runc-v2,ctr,etcd,catatonit} \
    "$(find "$TOOLS/debs/root" -type f -path '*/bin/busybox')" "$TOOLS/bin/"
  touch "$TOOLS/complete"
}
