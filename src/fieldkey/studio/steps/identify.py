"""The identify step."""

from fastapi import APIRouter

router = APIRouter()
