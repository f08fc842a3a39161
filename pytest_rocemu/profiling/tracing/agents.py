"""The host and the GPUs, as rocprofv3 describes them."""

import os
from typing import Any

from pytest_rocemu.targets import Target

COLUMNS = """
Node_Id Logical_Node_Id Agent_Type Cpu_Cores_Count Simd_Count Cpu_Core_Id_Base Simd_Id_Base
Max_Waves_Per_Simd Lds_Size_In_Kb Gds_Size_In_Kb Num_Gws Wave_Front_Size Num_Xcc Cu_Count
Array_Count Num_Shader_Banks Simd_Arrays_Per_Engine Cu_Per_Simd_Array Simd_Per_Cu
Max_Slots_Scratch_Cu Gfx_Target_Version Vendor_Id Device_Id Location_Id Domain Drm_Render_Minor
Num_Sdma_Engines Num_Sdma_Xgmi_Engines Num_Sdma_Queues_Per_Engine Num_Cp_Queues
Max_Engine_Clk_Ccompute Max_Engine_Clk_Fcompute Sdma_Fw_Version Fw_Version Capability Cu_Per_Engine
Max_Waves_Per_Cu Family_Id Workgroup_Max_Size Grid_Max_Size Local_Mem_Size Hive_Id Gpu_Id
Workgroup_Max_Dim_X Workgroup_Max_Dim_Y Workgroup_Max_Dim_Z Grid_Max_Dim_X Grid_Max_Dim_Y
Grid_Max_Dim_Z Name Vendor_Name Product_Name Model_Name
"""
_LARGEST_GRID = 2**32 - 1


def agents(target: Target, gpus: int) -> list[dict[str, Any]]:
    """What only a driver or firmware would know is 0."""
    host = {"Agent_Type": "CPU", "Cpu_Cores_Count": os.cpu_count() or 1}
    host |= dict.fromkeys(("Name", "Product_Name"), os.uname().machine)
    host |= {"Vendor_Name": "CPU", "Model_Name": ""}
    described = [host, *(_gpu(target) | {"Gpu_Id": gpu + 1} for gpu in range(gpus))]
    return [
        dict.fromkeys(COLUMNS.split(), 0) | facts | {"Node_Id": node, "Logical_Node_Id": node}
        for node, facts in enumerate(described)
    ]


def _gpu(target: Target) -> dict[str, Any]:
    major, minor, step = target.isa_version
    arrays = target.shader_engines * target.arrays_per_engine
    return {
        "Agent_Type": "GPU",
        "Simd_Count": target.compute_units * target.simds_per_cu,
        "Max_Waves_Per_Simd": target.max_waves_per_simd,
        "Lds_Size_In_Kb": target.lds_bytes // 1024,
        "Wave_Front_Size": target.wave_size,
        "Num_Xcc": target.xcds,
        "Cu_Count": target.compute_units,
        "Array_Count": arrays,
        "Num_Shader_Banks": target.shader_engines,
        "Simd_Arrays_Per_Engine": target.arrays_per_engine,
        "Cu_Per_Simd_Array": -(-target.compute_units // arrays),
        "Simd_Per_Cu": target.simds_per_cu,
        "Gfx_Target_Version": major * 10000 + minor * 100 + step,
        "Vendor_Id": target.pci_vendor_id,
        "Device_Id": target.pci_device_id,
        "Num_Sdma_Engines": target.sdma_engines,
        "Num_Sdma_Xgmi_Engines": target.xgmi_sdma_engines,
        "Num_Cp_Queues": target.compute_queues,
        "Max_Engine_Clk_Fcompute": target.clock_mhz,
        "Cu_Per_Engine": target.compute_units // target.shader_engines,
        "Max_Waves_Per_Cu": target.max_waves_per_cu,
        "Family_Id": target.driver_family_id,
        "Workgroup_Max_Size": target.max_workgroup_size,
        "Grid_Max_Size": _LARGEST_GRID,
        **{f"Workgroup_Max_Dim_{axis}": target.max_workgroup_size for axis in "XYZ"},
        **{f"Grid_Max_Dim_{axis}": _LARGEST_GRID for axis in "XYZ"},
        "Name": target.arch,
        "Vendor_Name": "AMD",
        "Product_Name": target.marketing_name,
        "Model_Name": "emulated by rocemu",
    }
