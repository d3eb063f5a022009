import subprocess
import sys
from pathlib import Path


def test_the_demo_shows_a_payment_and_the_balances():
    shown = subprocess.check_output([sys.executable, Path(__file__).with_name("demo.py")], text=True)
    assert shown.index("HTTP 402") < shown.index("through @x402/fetch")
    assert "TASK_STATE_COMPLETED: You said: Hello" in shown
    assert shown.index("payer 1.00 USDC, merchant 0.00 USDC") < shown.index("payer 0.99 USDC, merchant 0.01 USDC")
