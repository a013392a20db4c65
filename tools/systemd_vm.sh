#!/bin/bash
# Installs streamrec on a new Debian as docs/systemd.md says, boots that in qemu, and tries the service.
#
#     tools/systemd_vm.sh RELEASE [SCRIPT]
#
# Run it as root, in the development environment. RELEASE is a name such as bookworm or trixie.
# The guest has no network, so pip runs before the boot. SCRIPT replaces systemd_guest/checks.sh.
set -euo pipefail

checkout=$(realpath "$(dirname "$0")/..")
release=$1 script=${2:-$checkout/tools/systemd_guest/checks.sh}
debian=$checkout/.cache/debian-$release
work=$(mktemp -d)
root=$work/root
trap 'rm -rf "$work"' EXIT

download_debian() {
    local packages=linux-image-amd64,systemd-sysv,dbus,sudo,python3-venv
    local for_the_checks=procps,curl,mosquitto,mosquitto-clients
    debootstrap --variant=minbase --include="$packages,$for_the_checks" "$release" "$root" >/dev/null
    mkdir -p "$checkout/.cache"
    mv "$root" "$debian"
}

install_streamrec() {
    # So that pip reaches what it reaches here.
    cp --parents /etc/hosts /etc/resolv.conf /etc/ssl/certs/ca-certificates.crt "$root"
    mkdir "$root/checkout"
    git -C "$checkout" ls-files -z | tar -C "$checkout" --null -T - -c | tar -C "$root/checkout" -x
    chroot "$root" /usr/bin/python3 -m venv /opt/streamrec
    env -u PYTHONPATH chroot "$root" /opt/streamrec/bin/pip install -q "/checkout[web,mqtt,notify,metrics]"
}

add_the_checks() {
    local payload=$root/mnt/payload
    mkdir "$payload"
    cp "$checkout/tools/systemd_guest/camera.py" "$payload"
    cp "$script" "$payload/script"
    python -m streamrec models | sed 's/ ([^(]*)$//' | xargs -d '\n' cp -t "$payload"
    python - "$payload" <<'END'
import sys, av
from streamrec.adapters import samples
for number, frame in enumerate(av.open(samples.man()).decode(video=0)):
    frame.to_image().save(f"{sys.argv[1]}/{number:03}.jpg", quality=90)
END
    echo vivid >"$root/etc/modules-load.d/webcam.conf"  # a made-up webcam
    echo "options vivid n_devs=1 node_types=1" >"$root/etc/modprobe.d/webcam.conf"
    echo "127.0.0.1 localhost $(<"$root/etc/hostname")" >"$root/etc/hosts"
    cat >"$root/etc/systemd/system/checks.service" <<'END'
[Unit]
Wants=dbus.service mosquitto.service
After=dbus.service
SuccessAction=poweroff-force
FailureAction=poweroff-force

[Service]
ExecStart=/bin/bash /mnt/payload/script
Environment=LANG=C.UTF-8 SYSTEMD_PAGER= SYSTEMD_COLORS=0
StandardInput=tty
END
}

[[ -d $debian ]] || download_debian
cp -a "$debian" "$root"
install_streamrec
add_the_checks
mke2fs -q -t ext4 -d "$root" "$work/disk" 4G

# With -icount the guest's clock follows its instructions, so slow emulation trips no timeout.
options="root=/dev/vda rw console=ttyS0 quiet loglevel=1 panic=-1 mitigations=off"
qemu-system-x86_64 -accel tcg -icount shift=0 -cpu max -smp 1 -m 2G -nic none \
    -drive "file=$work/disk,format=raw,if=virtio,cache=unsafe" \
    -display none -monitor none -serial stdio -no-reboot \
    -kernel "$root"/boot/vmlinuz-* -initrd "$root"/boot/initrd.img-* \
    -append "$options systemd.show_status=no systemd.unit=checks.service" | tee "$work/console"
grep -q '^Every check passed' "$work/console"
